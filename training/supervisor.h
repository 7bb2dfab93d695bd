#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/training/session_manager.h"

namespace runnel::training {

// The collection in which a Supervisor looks for the graph's ready op, and puts its default one.
inline constexpr std::string_view kReadyOpCollection = "ready_op";

// Each std::optional has a default that the Supervisor builds. To go without one of the ops, give
// an empty Operation.
struct SupervisorOptions {
  // The chief initializes or restores the model, and saves it. The others wait for it.
  bool is_chief = true;
  // Checkpoints are LOGDIR/model.ckpt-STEP. If it is empty, none is read or written.
  std::string logdir = {};

  // The graph's initializers that write global variables; see InitAdd.
  std::optional<Operation> init_op = {};
  std::vector<Feed> init_feeds = {};
  InitFunction init_fn = {};
  // Its other initializers, as of local variables and tables.
  std::optional<Operation> local_init_op = {};
  // The first of kReadyOpCollection, or else ReportUninitializedVariables.
  std::optional<ReadyOp> ready_op = {};
  // Of the global variables, with the default options.
  std::optional<Saver> saver = {};
  // The graph's, if it has one. Without any, checkpoints are LOGDIR/model.ckpt.
  std::optional<Variable> global_step = {};

  // AfterStep saves when the global step passes a multiple of this, unless it is 0,
  int64_t save_every_steps = 0;
  // and when this long has gone by since the last save.
  Duration save_every = Duration::Seconds(600);

  Duration recovery_wait = Duration::Seconds(0.1);
  SessionOptions session = {};
};

// Looks after a training job, so that it can be killed and started again at any time. Create it
// when the graph is complete. Thread-safe.
//
//   Supervisor supervisor(scope, {.logdir = "logs"});
//   RUNNEL_ASSIGN_OR_RETURN(const Session session, supervisor.PrepareOrWaitForSession());
//   while (...) {
//     RUNNEL_RETURN_IF_ERROR(session.RunTarget(train));
//     RUNNEL_RETURN_IF_ERROR(supervisor.AfterStep(session));
//   }
//   return supervisor.Stop(session);
class Supervisor {
 public:
  explicit Supervisor(const Scope& scope, const SupervisorOptions& options = {},
                      Location location = Location::current());
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // The chief restores the latest checkpoint or initializes. Another waits up to `max_wait`.
  StatusOr<Session> PrepareOrWaitForSession(const std::string& master = "",
                                            Duration max_wait = kForever);

  // Saves a checkpoint if one is due. Saving here, between steps, keeps it consistent.
  Status AfterStep(const Session& session);

  // Saves the final checkpoint.
  Status Stop(const Session& session);

  // FAILED_PRECONDITION if there is no global step.
  StatusOr<int64_t> GlobalStep(const Session& session) const;

  // Whether PrepareOrWaitForSession restored a checkpoint.
  bool restored() const;

  const ReadyOp& ready_op() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace runnel::training
