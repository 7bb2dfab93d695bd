#include "runnel/training/supervisor.h"

#include <atomic>
#include <chrono>
#include <mutex>

#include "runnel/cc/auto_initializer.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/scope_state.h"
#include "runnel/cc/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/training/global_step.h"

namespace runnel::training {
namespace {

// The registered ones that a checkpoint stands in for, or the others, which every session needs.
Operation Initializers(const Scope& scope, bool global) {
  std::vector<Operation> chosen = internal::ScopeState::Of(scope).model->initializers();
  std::erase_if(chosen, [&](const Operation& each) {
    return internal::WritesGlobalVariable(each) != global;
  });
  return ops::NoOp(scope.WithName("init").WithControlDependencies(chosen));
}

using Clock = std::chrono::steady_clock;

ReadyOp DefaultReadyOp(const Scope& scope) {
  const std::vector<Output> known = scope.GetCollection(kReadyOpCollection);
  if (!known.empty()) return known.front();
  const Output report = ReportUninitializedVariables(scope);
  scope.AddToCollection(kReadyOpCollection, report);
  return report;
}

}  // namespace

struct Supervisor::State {
  State(const Scope& scope, const SupervisorOptions& options)
      : ready_op(options.ready_op ? *options.ready_op : DefaultReadyOp(scope)),
        manager(scope,
                {.ready_op = ready_op,
                 .local_init_op = options.local_init_op ? *options.local_init_op
                                                        : Initializers(scope, /*global=*/false),
                 .recovery_wait = options.recovery_wait,
                 .session = options.session}),
        is_chief(options.is_chief),
        init_op(options.init_op ? *options.init_op : Initializers(scope, /*global=*/true)),
        init_feeds(options.init_feeds),
        init_fn(options.init_fn),
        saver(options.saver ? *options.saver : Saver(scope)),
        global_step(options.global_step ? options.global_step : FindGlobalStep(scope)),
        logdir(options.logdir),
        save_every_steps(options.save_every_steps),
        save_every(options.save_every) {
    if (save_every_steps < 0 || (save_every_steps > 0 && !global_step)) {
      scope.Fail(InvalidArgument("save_every_steps must not be negative, and needs a global step"));
    }
  }

  bool saves() const { return is_chief && !logdir.empty(); }

  StatusOr<std::optional<int64_t>> Step(const Session& session) const {
    if (!global_step) return std::nullopt;
    RUNNEL_ASSIGN_OR_RETURN(const Tensor step, session.Fetch(*global_step));
    RUNNEL_ASSIGN_OR_RETURN(const int64_t value, step.scalar<int64_t>());
    return value;
  }

  void StartInterval(std::optional<int64_t> step) {
    last_saved_step = step.value_or(0);
    last_saved_time = Clock::now();
  }

  bool IsDue(std::optional<int64_t> step) const {
    return Duration(Clock::now() - last_saved_time) >= save_every ||
           (save_every_steps > 0 &&
            step.value_or(0) / save_every_steps > last_saved_step / save_every_steps);
  }

  Status Save(const Session& session, bool only_if_due) {
    if (!saves()) return OkStatus();
    const std::lock_guard lock(mutex);
    RUNNEL_ASSIGN_OR_RETURN(const std::optional<int64_t> step, Step(session));
    if (only_if_due && !IsDue(step)) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(saver.Save(session, JoinPath(logdir, "model.ckpt"), step).status());
    StartInterval(step);
    return OkStatus();
  }

  const ReadyOp ready_op;
  const SessionManager manager;
  const bool is_chief;
  const Operation init_op;
  const std::vector<Feed> init_feeds;
  const InitFunction init_fn;
  const Saver saver;
  const std::optional<Variable> global_step;
  const std::string logdir;
  const int64_t save_every_steps;
  const Duration save_every;

  std::atomic<bool> restored = false;
  // Guards the rest, and makes saves take turns.
  std::mutex mutex;
  int64_t last_saved_step = 0;
  Clock::time_point last_saved_time = Clock::now();
};

Supervisor::Supervisor(const Scope& scope, const SupervisorOptions& options, Location location)
    : state_(
          std::make_unique<State>(internal::ScopeState::Of(scope.At(location)).Root(), options)) {}

Supervisor::~Supervisor() = default;

StatusOr<Session> Supervisor::PrepareOrWaitForSession(const std::string& master,
                                                      Duration max_wait) {
  State& state = *state_;
  if (!state.is_chief) return state.manager.WaitForSession(master, max_wait);
  // A folder that cannot be made should fail now, not after hours of training.
  if (state.saves()) RUNNEL_RETURN_IF_ERROR(CreateFolder(state.logdir));
  const bool has_checkpoint = state.saves() && LatestCheckpoint(state.logdir).ok();
  RUNNEL_ASSIGN_OR_RETURN(Session session,
                          state.manager.PrepareSession(master, {.init_op = state.init_op,
                                                                .init_feeds = state.init_feeds,
                                                                .init_fn = state.init_fn,
                                                                .saver = state.saver,
                                                                .checkpoint_dir = state.logdir}));
  state.restored = has_checkpoint;
  if (state.saves()) {
    RUNNEL_ASSIGN_OR_RETURN(const std::optional<int64_t> step, state.Step(session));
    const std::lock_guard lock(state.mutex);
    state.StartInterval(step);
  }
  return session;
}

Status Supervisor::AfterStep(const Session& session) {
  return state_->Save(session, /*only_if_due=*/true);
}

Status Supervisor::Stop(const Session& session) {
  return state_->Save(session, /*only_if_due=*/false);
}

StatusOr<int64_t> Supervisor::GlobalStep(const Session& session) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<int64_t> step, state_->Step(session));
  if (step) return *step;
  return FailedPrecondition("the graph has no global step; call GetOrCreateGlobalStep first");
}

bool Supervisor::restored() const { return state_->restored; }

const ReadyOp& Supervisor::ready_op() const { return state_->ready_op; }

}  // namespace runnel::training
