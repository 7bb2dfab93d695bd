#include "runnel/training/supervisor.h"

#include <atomic>
#include <mutex>

#include "runnel/cc/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/checkpoint_folder.h"
#include "runnel/training/global_step.h"
#include "runnel/training/initializers.h"
#include "runnel/training/managed_session_setup.h"

namespace runnel::training {
namespace {

ReadyOp DefaultReadyOp(const Scope& scope) {
  const std::vector<Output> known = scope.GetCollection(kReadyOpCollection);
  if (!known.empty()) return known.front();
  const Output report = ReportUninitializedVariables(scope);
  scope.AddToCollection(kReadyOpCollection, report);
  return report;
}

// Returns the global variables that they made.
std::vector<Variable> BeginHooks(const Scope& scope, const Hooks& hooks) {
  const auto count_before = std::ssize(GlobalVariables(scope));
  for (const auto& hook : hooks) {
    const Status status = hook ? CatchExceptions([&] { return hook->Begin(scope); })
                               : InvalidArgument("a hook is null");
    if (!status.ok()) scope.Fail(status);
  }
  const std::vector<Variable> all = GlobalVariables(scope);
  return {all.begin() + count_before, all.end()};
}

// The options with the hooks begun, the services added, and the hooks' variables covered by an init
// op or a list to save that was written without them in mind.
SupervisorOptions Prepared(const Scope& scope, SupervisorOptions options) {
  const std::vector<Variable> added = BeginHooks(scope, options.hooks);
  if (options.saver.variables)
    options.saver.variables->insert(options.saver.variables->end(), added.begin(), added.end());
  if (options.init_op && !added.empty() && (!options.init_op->empty() || options.init_fn)) {
    std::vector<Operation> both = {VariablesInitializer(scope, added)};
    if (!options.init_op->empty()) both.push_back(*options.init_op);
    options.init_op = ops::NoOp(scope.WithName("init").WithControlDependencies(both));
  }
  if (options.save_every.steps > 0 && !FindGlobalStep(scope))
    scope.Fail(InvalidArgument("saving every so many steps needs a global step"));

  if (!options.is_chief) options.logdir.clear();
  if (options.logdir.empty()) return options;
  const Hooks services = {
      SummaryHook(options.summaries, options.summary_every_steps),
      StepRateHook(options.step_rate_every),
      CheckpointHook(JoinPath(options.logdir, "model.ckpt"), options.save_every, options.saver)};
  BeginHooks(scope, services);
  options.hooks.insert(options.hooks.end(), services.begin(), services.end());
  return options;
}

StatusOr<File> Claim(const std::string& logdir) {
  RUNNEL_RETURN_IF_ERROR(CreateFolder(logdir));
  StatusOr<File> claim = File::ClaimFolder(logdir);
  if (claim.status().code() != StatusCode::kAlreadyExists) return claim;
  return AlreadyExists("another chief is training in ", logdir,
                       "; stop it, or choose another folder");
}

}  // namespace

struct Supervisor::State {
  State(const Scope& root, const SupervisorOptions& given)
      : scope(root),
        options(Prepared(scope, given)),
        ready_op(options.ready_op ? *options.ready_op : DefaultReadyOp(scope)),
        manager(scope,
                {.ready_op = ready_op,
                 .ready_for_local_init_op = options.ready_for_local_init_op,
                 .local_init_op = options.local_init_op ? *options.local_init_op
                                                        : Initializers(scope, /*global=*/false),
                 .recovery_wait = options.recovery_wait,
                 .session = options.session}),
        preparation{
            .init_op = options.init_op ? *options.init_op : Initializers(scope, /*global=*/true),
            .init_feeds = options.init_feeds,
            .init_fn = options.init_fn,
            .saver = Saver(scope, options.saver),
            .checkpoint_dir = options.logdir} {}

  const Scope scope;
  const SupervisorOptions options;
  const ReadyOp ready_op;
  const SessionManager manager;
  const PrepareOptions preparation;

  std::atomic<bool> restored = false;
  std::atomic<bool> interrupted = false;
  // The hooks serve one job at a time.
  std::mutex managing;
  // Guards the claim.
  std::mutex mutex;
  std::optional<File> claim;
};

Supervisor::Supervisor(const Scope& scope, const SupervisorOptions& options, Location location)
    : state_(
          std::make_unique<State>(internal::ScopeState::Of(scope.At(location)).Root(), options)) {}

Supervisor::~Supervisor() = default;

StatusOr<Session> Supervisor::PrepareOrWaitForSession(const std::string& master,
                                                      Duration max_wait) {
  State& state = *state_;
  if (!state.options.is_chief) return state.manager.WaitForSession(master, max_wait);
  RUNNEL_RETURN_IF_ERROR(state.scope.status());
  const std::string& logdir = state.options.logdir;
  const std::lock_guard lock(state.mutex);
  if (!logdir.empty() && !state.claim) {
    RUNNEL_ASSIGN_OR_RETURN(state.claim, Claim(logdir));
  }
  const bool has_checkpoint = !logdir.empty() && FindCheckpoints(logdir).ok();
  StatusOr<Session> session = state.manager.PrepareSession(master, state.preparation);
  state.restored = has_checkpoint && session.ok();
  return session;
}

StatusOr<Session> Supervisor::Manage(const std::function<Status(ManagedSession&)>& body,
                                     const std::string& master, Duration max_wait) {
  State& state = *state_;
  const SupervisorOptions& options = state.options;
  const std::unique_lock managing(state.managing, std::try_to_lock);
  if (!managing) return FailedPrecondition("the Supervisor is managing a session already");

  // A worker may wait for ever, so until it has its session a signal must still end it.
  std::unique_ptr<StopSignals> signals;
  if (options.stop_on_signals && options.is_chief) signals = std::make_unique<StopSignals>();
  StatusOr<Session> session = PrepareOrWaitForSession(master, max_wait);
  if (options.stop_on_signals && !options.is_chief) signals = std::make_unique<StopSignals>();

  Status status = session.status();
  if (status.ok()) {
    status = ManagedSession({state.scope, *session, options.hooks, FindGlobalStep(state.scope),
                             options.is_chief, options.logdir, state.restored, signals.get()})
                 .Live(body);
  }
  state.interrupted = signals != nullptr && signals->received();
  const std::lock_guard lock(state.mutex);
  state.claim.reset();
  RUNNEL_RETURN_IF_ERROR(status);
  return session;
}

bool Supervisor::restored() const { return state_->restored; }

bool Supervisor::interrupted() const { return state_->interrupted; }

const ReadyOp& Supervisor::ready_op() const { return state_->ready_op; }

}  // namespace runnel::training
