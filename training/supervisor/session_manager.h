// Gives sessions whose variables are ready: restored, initialized, or readied by another session.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc/session/session.h"
#include "runnel/training/checkpoint/saver.h"

namespace runnel::training {

// What to run to learn whether the model is ready. It is when this gives an empty tensor, an int32
// tensor or no output. It is not when this gives the names of uninitialized variables, or fails
// with FAILED_PRECONDITION about one. An empty ReadyOp checks nothing.
class ReadyOp {
 public:
  ReadyOp() = default;
  ReadyOp(const Output& output) : operation_(output.operation()), index_(output.index()) {}
  ReadyOp(const Operation& operation) : operation_(operation) {}

  const Operation& operation() const { return operation_; }
  // Empty if the op has none.
  Output output() const {
    return operation_.num_outputs() > 0 ? operation_.output(index_) : Output();
  }

 private:
  Operation operation_;
  int index_ = 0;
};

struct SessionManagerOptions {
  ReadyOp ready_op = {};
  // Unless this says that the model is ready for it, the next does not run.
  ReadyOp ready_for_local_init_op = {};
  // Runs in every session, after the model is restored or initialized.
  Operation local_init_op = {};
  // The pause between two looks at a model or a folder that is not ready.
  Duration recovery_wait = Duration::Seconds(0.1);
  // For each session. The target is the `master` of each call.
  SessionOptions session = {};
  // How long WaitForSession keeps trying servers that cannot be reached.
  Duration max_outage = Duration::Seconds(600);
  // It is told what WaitForSession waits for, whenever that changes. By default, standard error is.
  std::function<void(const std::string& line)> log = {};
};

struct RecoverOptions {
  // A folder that holds a checkpoint needs a saver.
  std::optional<Saver> saver = {};
  std::string checkpoint_dir = {};
  // Whether to wait, up to `max_wait`, for a checkpoint to appear.
  bool wait_for_checkpoint = false;
  Duration max_wait = Duration::Seconds(7200);
};

// Finishes initializing a model, as by loading pretrained weights.
using InitFunction = std::function<Status(const Session&)>;

struct PrepareOptions {
  // If there is no checkpoint, the op runs with its feeds, and then the function.
  Operation init_op = {};
  std::vector<Feed> init_feeds = {};
  InitFunction init_fn = {};

  // As in RecoverOptions.
  std::optional<Saver> saver = {};
  std::string checkpoint_dir = {};
  bool wait_for_checkpoint = false;
  Duration max_wait = Duration::Seconds(7200);
};

struct RecoveredSession {
  Session session;
  // Whether a checkpoint was restored and the model is ready.
  bool initialized;
};

// `master` is a session target: "" for variables of the session's own, or a Server's target().
// It restores as Saver::RestoreLatest does, and never starts afresh over damaged checkpoints.
// Thread-safe.
class SessionManager {
 public:
  explicit SessionManager(const Scope& scope, SessionManagerOptions options = {})
      : scope_(scope), options_(std::move(options)) {}

  // For the chief: restores or else initializes the model, and fails unless it is then ready.
  StatusOr<Session> PrepareSession(const std::string& master, const PrepareOptions& options) const;

  // Restores the model if there is a checkpoint, and never initializes it.
  StatusOr<RecoveredSession> RecoverSession(const std::string& master,
                                            const RecoverOptions& options) const;

  // For a worker: waits until the model is ready and no chief is still preparing it. After
  // `max_wait` it gives DEADLINE_EXCEEDED, with the reason.
  StatusOr<Session> WaitForSession(const std::string& master, Duration max_wait = kForever) const;

 private:
  Scope scope_;
  SessionManagerOptions options_;
};

}  // namespace runnel::training
