#include "runnel/training/supervisor/session_manager.h"

#include <algorithm>
#include <chrono>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/checkpoint/checkpoint_folder.h"
#include "runnel/training/supervisor/preparation_mark.h"
#include "runnel/training/supervisor/waiting.h"

namespace runnel::training {
namespace {

using internal::Preserve;
using internal::SessionAccess;

// Why the model is not ready, or nothing if it is.
using Reason = std::optional<std::string>;

StatusOr<Reason> ReasonOrError(const Status& status) {
  if (status.ok()) return Reason();
  const bool is_about_uninitialized = status.code() == StatusCode::kFailedPrecondition &&
                                      absl::StrContains(status.message(), "uninitialized");
  if (is_about_uninitialized) return Reason(status.message());
  return status;
}

// A session on a master, with what it takes to tell whether its model is ready.
struct Connection {
  static StatusOr<Connection> Open(const Scope& scope, const SessionManagerOptions& options,
                                   const std::string& master) {
    if (!options.session.target.empty() && options.session.target != master) {
      return InvalidArgument("the session options name the target '", options.session.target,
                             "', but the master is '", master, "'");
    }
    SessionOptions session_options = options.session;
    session_options.target = master;
    RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, session_options));
    RUNNEL_ASSIGN_OR_RETURN(const PreparationMark mark,
                            PreparationMark::Connect(scope, session_options));
    return Connection{options, session, mark};
  }

  StatusOr<Reason> RunReadyOp(const ReadyOp& ready, Duration timeout) const {
    if (ready.operation().empty()) return Reason();
    if (ready.output().empty()) {
      return ReasonOrError(
          session.Run({.targets = {ready.operation()}, .timeout = timeout}).status());
    }
    const auto results = session.Run({.fetches = {ready.output()}, .timeout = timeout});
    if (!results.ok()) return ReasonOrError(results.status());
    const Tensor& result = results->front();
    if (result.num_elements() == 0 || result.dtype() == DType::kInt32) return Reason();
    const auto names = result.values<std::string>();
    if (names.ok()) return Reason("Variables not initialized: " + absl::StrJoin(*names, ", "));
    return Reason(
        absl::StrCat("ready_op gave ", result.dtype(), result.shape(), ", which is not empty"));
  }

  // A local initializer that reads a global variable may have to wait for it too.
  StatusOr<Reason> InitializeLocalsAndCheck(Duration timeout = kForever) const {
    RUNNEL_ASSIGN_OR_RETURN(Reason local, RunReadyOp(options.ready_for_local_init_op, timeout));
    if (local) return local;
    if (!options.local_init_op.empty()) {
      // A mutable table may have been restored, or filled by another session.
      RUNNEL_ASSIGN_OR_RETURN(
          local, ReasonOrError(SessionAccess::RunInitOp(session, options.local_init_op,
                                                        Preserve::kMutableTables, {}, timeout)));
    }
    RUNNEL_ASSIGN_OR_RETURN(const Reason reason, RunReadyOp(options.ready_op, timeout));
    return reason ? reason : local;
  }

  const SessionManagerOptions& options;
  Session session;
  PreparationMark mark;
};

StatusOr<bool> AwaitCheckpoint(const RecoverOptions& source, Duration interval) {
  if (source.checkpoint_dir.empty()) return false;
  const Poller poller(interval,
                      source.wait_for_checkpoint ? source.max_wait : Duration::Seconds(0));
  do {
    const Status found = FindCheckpoints(source.checkpoint_dir).status();
    if (found.ok()) return true;
    if (found.code() != StatusCode::kNotFound) return found;
  } while (poller.Again());
  return false;
}

// Returns whether there was a checkpoint. If so, the mark is left set.
StatusOr<bool> Restore(const Connection& connection, const RecoverOptions& source) {
  RUNNEL_ASSIGN_OR_RETURN(const bool found,
                          AwaitCheckpoint(source, connection.options.recovery_wait));
  if (!found) return false;
  if (!source.saver)
    return InvalidArgument("there is a checkpoint in ", source.checkpoint_dir,
                           ", but no saver to restore it");
  RUNNEL_RETURN_IF_ERROR(connection.mark.Begin());
  RUNNEL_RETURN_IF_ERROR(
      source.saver->RestoreLatest(connection.session, source.checkpoint_dir).status());
  return true;
}

// Leaves the mark set.
Status Initialize(const Connection& connection, const PrepareOptions& options) {
  if (options.init_op.empty() && !options.init_fn) {
    return FailedPrecondition(
        "there is no checkpoint to restore, and no init_op or init_fn was given");
  }
  RUNNEL_RETURN_IF_ERROR(connection.mark.Begin());
  if (!options.init_op.empty()) {
    RUNNEL_RETURN_IF_ERROR(SessionAccess::RunInitOp(connection.session, options.init_op,
                                                    Preserve::kNothing, options.init_feeds));
  }
  return options.init_fn ? options.init_fn(connection.session) : OkStatus();
}

}  // namespace

StatusOr<Session> SessionManager::PrepareSession(const std::string& master,
                                                 const PrepareOptions& options) const {
  RUNNEL_ASSIGN_OR_RETURN(const Connection connection, Connection::Open(scope_, options_, master));
  RUNNEL_ASSIGN_OR_RETURN(const bool restored,
                          Restore(connection, {options.saver, options.checkpoint_dir,
                                               options.wait_for_checkpoint, options.max_wait}));
  if (!restored) RUNNEL_RETURN_IF_ERROR(Initialize(connection, options));
  RUNNEL_ASSIGN_OR_RETURN(const Reason reason, connection.InitializeLocalsAndCheck());
  if (reason) {
    return FailedPrecondition("the model is not ready after being ",
                              restored ? "restored" : "initialized", ": ", *reason);
  }
  RUNNEL_RETURN_IF_ERROR(connection.mark.End());
  return connection.session;
}

StatusOr<RecoveredSession> SessionManager::RecoverSession(const std::string& master,
                                                          const RecoverOptions& options) const {
  RUNNEL_ASSIGN_OR_RETURN(const Connection connection, Connection::Open(scope_, options_, master));
  RUNNEL_ASSIGN_OR_RETURN(const bool restored, Restore(connection, options));
  RUNNEL_ASSIGN_OR_RETURN(const Reason reason, connection.InitializeLocalsAndCheck());
  if (restored) RUNNEL_RETURN_IF_ERROR(connection.mark.End());
  return RecoveredSession{connection.session, restored && !reason};
}

StatusOr<Session> SessionManager::WaitForSession(const std::string& master,
                                                 Duration max_wait) const {
  // Even the look taken at the deadline must have time to find the reason.
  constexpr Duration kShortestLook = std::chrono::seconds(1);
  const Poller poller(options_.recovery_wait, max_wait);
  const RetryPolicy policy = {options_.recovery_wait, options_.max_outage, options_.log};
  return RetryWhileUnavailable(master, policy, poller, [&](bool& has_reached) -> StatusOr<Session> {
    RUNNEL_ASSIGN_OR_RETURN(const Connection connection,
                            Connection::Open(scope_, options_, master));
    WaitLog log(options_.log);
    std::string why;
    do {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t mark_before, connection.mark.Read());
      RUNNEL_ASSIGN_OR_RETURN(const Reason reason, connection.InitializeLocalsAndCheck(std::max(
                                                       kShortestLook, poller.remaining())));
      RUNNEL_ASSIGN_OR_RETURN(const int64_t mark_after, connection.mark.Read());
      if (!reason && mark_before == mark_after && mark_after % 2 == 0) return connection.session;
      has_reached = true;
      why = reason.value_or("the chief has not finished preparing it");
      if (poller.remaining().seconds() > 0) log.Tell("waiting for the model: " + why);
    } while (poller.Again());
    return DeadlineExceeded("the model was not ready after ", max_wait.seconds(), " s: ", why);
  });
}

}  // namespace runnel::training
