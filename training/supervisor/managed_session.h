// A session whose runs are the steps of a job, and the hooks that are called around them.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runnel/cc/session/session.h"
#include "runnel/training/supervisor/coordinator.h"
#include "runnel/training/supervisor/summary.h"

namespace runnel::training {

class ManagedSession;

// What a hook adds to a run.
struct RunExtras {
  std::vector<Feed> feeds = {};
  std::vector<ValueRef> fetches = {};
  std::vector<NodeRef> targets = {};
};

// Hooks are called in the order in which they were given, one call at a time. An error stops the
// job. To run something, a hook uses `session.raw()`. hooks.h has the usual ones.
class Hook {
 public:
  virtual ~Hook() = default;

  // May add to the graph. Variables made here are initialized and saved with the model's.
  virtual Status Begin(const Scope& /*scope*/) { return OkStatus(); }
  // The model is restored or initialized.
  virtual Status AfterCreateSession(ManagedSession& /*session*/) { return OkStatus(); }
  virtual Status BeforeRun(ManagedSession& /*session*/, RunExtras& /*extras*/) {
    return OkStatus();
  }
  // After a run that succeeded, with the values of the fetches that this hook added.
  virtual Status AfterRun(ManagedSession& /*session*/, std::span<const Tensor> /*fetched*/) {
    return OkStatus();
  }
  // A checkpoint is about to be taken. A hook that keeps its state outside the graph stores it now.
  virtual Status BeforeSave(ManagedSession& /*session*/) { return OkStatus(); }
  // Follows AfterCreateSession however the job ends; `session.status()` tells how.
  virtual Status End(ManagedSession& /*session*/) { return OkStatus(); }
  // Follows every hook's End, unless the job failed. What it changes is in no checkpoint.
  virtual Status AfterEnd(ManagedSession& /*session*/) { return OkStatus(); }
};

using Hooks = std::vector<std::shared_ptr<Hook>>;

// Supervisor::Manage makes one. Thread-safe.
class ManagedSession {
 public:
  ~ManagedSession();
  ManagedSession(const ManagedSession&) = delete;
  ManagedSession& operator=(const ManagedSession&) = delete;

  // Takes one step, with the hooks around it, and returns the request's fetches. Steps take turns.
  // An error stops the job.
  StatusOr<std::vector<Tensor>> Run(const RunRequest& request);
  // Takes steps until the stop.
  Status RunUntilStopped(const RunRequest& request);

  // For runs that are not steps, and that hooks should not see.
  const Session& raw() const;

  // In a World, a request is heeded after the next step, by all ranks at once.
  bool ShouldStop() const;
  void RequestStop();
  // The job's first error so far.
  Status status() const;

  // The global step, as of the last run. Without one, the number of runs.
  int64_t step() const;
  bool is_chief() const;
  // The chief, or any rank of a World. Other workers share the chief's variables.
  bool has_own_variables() const;
  // It writes into the chief's logdir, and otherwise nowhere.
  const SummaryWriter& summary_writer() const;

  // For a hook that saves: calls every hook's BeforeSave.
  Status PrepareToSave();

  // Its threads stop with the job, and their errors are the job's.
  Coordinator& coordinator();
  // Calls `service` on a thread of its own after each `interval`, between two steps. It is under
  // the same rules as a hook.
  void StartService(Duration interval, std::function<Status()> service);

 private:
  friend class Supervisor;
  struct Setup;
  struct State;

  explicit ManagedSession(const Setup& setup);

  Status RunJob(const std::function<Status(ManagedSession&)>& body);

  std::unique_ptr<State> state_;
};

}  // namespace runnel::training
