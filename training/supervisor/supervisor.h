// Runs a training job with recovery, checkpoints, summaries and hooks.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/training/distributed/world.h"
#include "runnel/training/supervisor/hooks/hooks.h"
#include "runnel/training/supervisor/session_manager.h"

namespace runnel::training {

// The collection in which a Supervisor looks for the graph's ready op, and puts its default one.
inline constexpr std::string_view kReadyOpCollection = "ready_op";

// Each std::optional has a default that the Supervisor builds. To go without one of the ops, give
// an empty Operation.
struct SupervisorOptions {
  // The chief initializes or restores the model, and saves it. The others wait for it.
  bool is_chief = true;
  // Where the chief writes model.ckpt-STEP, graph.pbtxt and event files. If it is empty, nothing is
  // read or written.
  std::string logdir = {};
  // They are called before the Supervisor's own, which write to the logdir.
  Hooks hooks = {};

  SaverOptions saver = {};
  // Besides step 0 and the end.
  Every save_every = {.time = Duration::Seconds(600)};
  std::vector<Summary> summaries = {};
  int64_t summary_every_steps = 100;
  Every step_rate_every = {.steps = 100, .time = Duration::Seconds(120)};

  // Whether SIGTERM and SIGINT ask Manage to stop. A second of the same kind ends the process.
  bool stop_on_signals = false;

  // The graph's initializers that write global variables; see InitAdd.
  std::optional<Operation> init_op = {};
  std::vector<Feed> init_feeds = {};
  InitFunction init_fn = {};
  // Its other initializers, as of local variables and tables.
  std::optional<Operation> local_init_op = {};
  // The first of kReadyOpCollection, or else ReportUninitializedVariables.
  std::optional<ReadyOp> ready_op = {};
  // As in SessionManagerOptions.
  ReadyOp ready_for_local_init_op = {};

  Duration recovery_wait = Duration::Seconds(0.1);
  SessionOptions session = {};
  // For Manage too.
  Duration max_outage = Duration::Seconds(600);
  std::function<void(const std::string& line)> log = {};

  // For a job of MPI ranks, each with a model of its own. Rank 0 is then the chief, whatever
  // `is_chief` says, the others start from its variables, and all stop after the same step.
  std::optional<World> world = {};
};

// Looks after a training job, so that it can be killed and started again at any time. Create it
// when the graph is complete. Thread-safe.
//
//   Supervisor supervisor(scope, {.logdir = "logs",
//                                 .hooks = {FeedHook(batches, {x, y}), StopAtStepHook(5000)}});
//   return supervisor.Manage([&](ManagedSession& session) {
//     return session.RunUntilStopped({.targets = {train}});
//   }).status();
class Supervisor {
 public:
  explicit Supervisor(const Scope& scope, const SupervisorOptions& options = {},
                      Location location = Location::current());
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // Prepares a session as the next call does, and gives it to `body` with the hooks and services at
  // work. However that ends, all threads stop and the hooks end. Unless there was an error, the
  // chief then saves. Returns the first error, or the session with the final weights.
  //
  // If the error comes of losing a server, it waits for that, and calls `body` again with a new
  // session. The chief restores the last checkpoint first, unless the model is still whole.
  StatusOr<Session> Manage(const std::function<Status(ManagedSession&)>& body,
                           const std::string& master = "", Duration max_wait = kForever);

  // A plain session, without hooks or services. The chief restores the latest checkpoint or
  // initializes; another waits up to `max_wait`. A chief holds its logdir until Manage returns or
  // it is destroyed, and any other chief there gets ALREADY_EXISTS.
  StatusOr<Session> PrepareOrWaitForSession(const std::string& master = "",
                                            Duration max_wait = kForever);

  // Whether the last session was restored from a checkpoint.
  bool restored() const;
  // Whether a signal came during the last Manage.
  bool interrupted() const;

  const ReadyOp& ready_op() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace runnel::training
