#include "runnel/training/supervisor/supervisor.h"

#include <atomic>
#include <mutex>

#include "runnel/cc/session/session_access.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/cc/variables/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/distributed/ranks.h"
#include "runnel/core/io/checkpoint/checkpoint_folder.h"
#include "runnel/core/runtime/session_backend.h"
#include "runnel/training/distributed/restored_state.h"
#include "runnel/training/supervisor/global_step.h"
#include "runnel/training/supervisor/managed_session_setup.h"
#include "runnel/training/supervisor/waiting.h"

namespace runnel::training {
namespace {

using internal::GroupInitializers;
using internal::InitializerSet;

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
  if (options.world) options.is_chief = options.world->rank() == 0;
  const std::vector<Variable> added = BeginHooks(scope, options.hooks);
  if (options.saver.variables)
    options.saver.variables->insert(options.saver.variables->end(), added.begin(), added.end());
  if (options.init_op && !added.empty() && (!options.init_op->empty() || options.init_fn)) {
    std::vector<Operation> both = {VariablesInitializer(scope, added)};
    if (!options.init_op->empty()) both.push_back(*options.init_op);
    options.init_op = GroupInitializers(scope, both);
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
        managing_options{.ready_op = ready_op,
                         .ready_for_local_init_op = options.ready_for_local_init_op,
                         .local_init_op = options.local_init_op
                                              ? *options.local_init_op
                                              : GroupInitializers(scope, InitializerSet::kLocal),
                         .recovery_wait = options.recovery_wait,
                         .session = options.session,
                         .max_outage = options.max_outage,
                         .log = options.log},
        manager(scope, managing_options),
        preparation{.init_op = options.init_op ? *options.init_op
                                               : GroupInitializers(scope, InitializerSet::kGlobal),
                    .init_feeds = options.init_feeds,
                    .init_fn = options.init_fn,
                    .saver = Saver(scope, options.saver),
                    .checkpoint_dir = options.logdir},
        broadcast(options.world ? BroadcastVariables(scope) : Operation()),
        stand_ins(options.world ? GlobalVariablesInitializer(scope) : Operation()) {}

  StatusOr<Session> PrepareAsChief(const std::string& master) {
    RUNNEL_RETURN_IF_ERROR(scope.status());
    const std::lock_guard lock(mutex);
    if (!options.logdir.empty() && !claim) {
      RUNNEL_ASSIGN_OR_RETURN(claim, Claim(options.logdir));
    }
    const bool has_checkpoint = !options.logdir.empty() && FindCheckpoints(options.logdir).ok();
    StatusOr<Session> session = manager.PrepareSession(master, preparation);
    restored = has_checkpoint && session.ok();
    return session;
  }

  // The other ranks' local initializers must already see the chief's values.
  StatusOr<Session> PrepareAsRank(const std::string& master) {
    const auto share = [this](const Session& session) { return session.RunTarget(broadcast); };
    RUNNEL_ASSIGN_OR_RETURN(
        Session session,
        options.is_chief ? PrepareAsChief(master)
                         : manager.PrepareSession(master, {stand_ins, options.init_feeds, share}));
    if (options.is_chief) RUNNEL_RETURN_IF_ERROR(share(session));
    RUNNEL_ASSIGN_OR_RETURN(Ranks* const ranks, Ranks::Joined());
    RUNNEL_ASSIGN_OR_RETURN(restored,
                            ranks->Any("the start of the job", options.is_chief && restored));
    if (restored) RUNNEL_RETURN_IF_ERROR(ShareRestoredState(session));
    return session;
  }

  StatusOr<Session> PrepareOrWait(const std::string& master, Duration max_wait) {
    if (options.world) return PrepareAsRank(master);
    return options.is_chief ? PrepareAsChief(master) : manager.WaitForSession(master, max_wait);
  }

  // A lost connection need not mean lost variables, and then the steps since the checkpoint stand.
  StatusOr<Session> Resume(const std::string& master) {
    SessionManagerOptions quiet = managing_options;
    quiet.log = [](const std::string&) {};
    StatusOr<Session> whole =
        SessionManager(scope, quiet).WaitForSession(master, Duration::Seconds(0));
    if (whole.status().code() == StatusCode::kDeadlineExceeded) return PrepareAsChief(master);
    restored = true;
    return whole;
  }

  StatusOr<Session> Connect(const std::string& master, Duration max_wait, bool is_resuming) {
    if (options.world || !options.is_chief) return PrepareOrWait(master, max_wait);
    return RetryWhileUnavailable(master, {options.recovery_wait, options.max_outage, options.log},
                                 Poller(options.recovery_wait, max_wait), [&](bool&) {
                                   return is_resuming ? Resume(master) : PrepareAsChief(master);
                                 });
  }

  // Returns whether a lost server has ended it.
  bool RunJob(const std::function<Status(ManagedSession&)>& body, const std::string& master,
              Duration max_wait, bool is_resuming, StatusOr<Session>& session) {
    // Whoever may wait for long must still be ended by a signal.
    const bool may_wait =
        !(options.is_chief || options.world) || master.starts_with(cluster::kGrpcScheme);
    std::unique_ptr<StopSignals> signals;
    if (options.stop_on_signals && !may_wait) signals = std::make_unique<StopSignals>();
    session = Connect(master, max_wait, is_resuming);
    if (options.stop_on_signals && may_wait) signals = std::make_unique<StopSignals>();

    bool is_lost = false;
    if (session.ok()) {
      const Status status =
          ManagedSession({scope, *session, options.hooks, FindGlobalStep(scope), options.is_chief,
                          options.world.has_value(), options.logdir, restored, signals.get()})
              .RunJob(body);
      is_lost =
          (status.code() == StatusCode::kUnavailable || status.code() == StatusCode::kAborted) &&
          internal::SessionAccess::BackendOf(*session).has_lost_a_server();
      if (!status.ok()) session = status;
    }
    interrupted = signals != nullptr && signals->received();
    return is_lost && !interrupted && !options.world;
  }

  const Scope scope;
  const SupervisorOptions options;
  const ReadyOp ready_op;
  const SessionManagerOptions managing_options;
  const SessionManager manager;
  const PrepareOptions preparation;
  // For a World. The second gives the other ranks something to be replaced by the first.
  const Operation broadcast;
  const Operation stand_ins;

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
  return state_->PrepareOrWait(master, max_wait);
}

StatusOr<Session> Supervisor::Manage(const std::function<Status(ManagedSession&)>& body,
                                     const std::string& master, Duration max_wait) {
  State& state = *state_;
  const std::unique_lock managing(state.managing, std::try_to_lock);
  if (!managing) return FailedPrecondition("the Supervisor is managing a session already");

  StatusOr<Session> session = Internal("there is no session yet");
  for (bool is_resuming = false; state.RunJob(body, master, max_wait, is_resuming, session);
       is_resuming = true)
    WaitLog(state.options.log).Tell(absl::StrCat("lost a server: ", session.status().message()));
  const std::lock_guard lock(state.mutex);
  state.claim.reset();
  return session;
}

bool Supervisor::restored() const { return state_->restored; }

bool Supervisor::interrupted() const { return state_->interrupted; }

const ReadyOp& Supervisor::ready_op() const { return state_->ready_op; }

}  // namespace runnel::training
