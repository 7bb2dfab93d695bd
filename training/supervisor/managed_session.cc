#include "runnel/training/supervisor/managed_session.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/distributed/ranks.h"
#include "runnel/training/supervisor/graph_record.h"
#include "runnel/training/supervisor/managed_session_setup.h"

namespace runnel::training {
namespace {

// A lock that a loop of steps cannot keep from a service: whoever waits holds the gate.
class FairMutex {
 public:
  void lock() {
    const std::lock_guard gate(gate_);
    mutex_.lock();
    holder_ = std::this_thread::get_id();
  }

  void unlock() {
    RUNNEL_DCHECK(is_mine());
    holder_ = std::thread::id();
    mutex_.unlock();
  }

  bool is_mine() const { return holder_ == std::this_thread::get_id(); }

 private:
  std::mutex gate_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

// A request, and what the hooks add to it. A value is fetched once however many want it, so that
// the same plan serves whether or not an occasional hook asks for the loss too.
class CombinedRun {
 public:
  CombinedRun(const Session& session, RunRequest request)
      : session_(session), request_(std::move(request)) {}

  // Returns the places of the fetches among the results.
  StatusOr<std::vector<size_t>> Add(const RunExtras& extras) {
    request_.feeds.insert(request_.feeds.end(), extras.feeds.begin(), extras.feeds.end());
    request_.targets.insert(request_.targets.end(), extras.targets.begin(), extras.targets.end());
    std::vector<size_t> places;
    for (const ValueRef& fetch : extras.fetches) {
      RUNNEL_ASSIGN_OR_RETURN(const Endpoint value,
                              internal::SessionAccess::Resolve(session_, fetch));
      const auto [known, is_new] =
          places_.try_emplace({value.node, value.index}, request_.fetches.size());
      if (is_new) request_.fetches.push_back(fetch);
      places.push_back(known->second);
    }
    return places;
  }

  // The id of the newest node that is fetched or is a target. All that the run needs is older. What
  // cannot be found is left for the run to report.
  int NewestNodeId() const {
    int newest = -1;
    for (const auto& [value, place] : places_) newest = std::max(newest, value.first->id);
    for (const NodeRef& target : request_.targets) {
      const StatusOr<const Node*> node = internal::SessionAccess::Resolve(session_, target);
      if (node.ok()) newest = std::max(newest, (*node)->id);
    }
    return newest;
  }

  std::vector<ValueRef> TakeFetches() { return std::exchange(request_.fetches, {}); }
  StatusOr<std::vector<Tensor>> Run() const { return session_.Run(request_); }

 private:
  const Session& session_;
  RunRequest request_;
  std::map<std::pair<const Node*, int>, size_t> places_;
};

std::vector<Tensor> Pick(const std::vector<Tensor>& values, const std::vector<size_t>& places) {
  std::vector<Tensor> picked(places.size());
  std::ranges::transform(places, picked.begin(), [&](size_t place) { return values[place]; });
  return picked;
}

}  // namespace

struct ManagedSession::State {
  explicit State(Setup given) : setup(std::move(given)) {}

  Status ReadStep() {
    if (!setup.global_step) return OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const Tensor value, setup.session.Fetch(*setup.global_step));
    RUNNEL_ASSIGN_OR_RETURN(step, value.scalar<int64_t>());
    return OkStatus();
  }

  // A read of the global step that sees every write in `run`. Effects on a variable keep their
  // order of creation, so it need only be the newest node. It serves until a run uses a newer one.
  const Output& StepAfter(const CombinedRun& run, const Variable& global_step) {
    RUNNEL_DCHECK(mutex.is_mine());
    if (!step_after_run.ok() ||
        internal::GraphAccess::NodeOf(step_after_run)->id < run.NewestNodeId()) {
      // The root has no control dependencies, which would add to the run.
      const Scope root = internal::ScopeState::Of(setup.scope).Root();
      const internal::UsingScope outside(root, internal::UsingScope::kOutsideFunctions);
      step_after_run = global_step.Read(root.WithName(global_step.name() + "/after_run"));
    }
    return step_after_run;
  }

  Status StartLog() {
    if (setup.logdir.empty()) return OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const GraphBytes graph, RecordOfGraph(setup.scope));
    RUNNEL_RETURN_IF_ERROR(WriteFileAtomically(JoinPath(setup.logdir, "graph.pbtxt"), graph.text));
    // What was logged up to the checkpoint's step still holds.
    const bool goes_on = setup.restored && setup.global_step;
    RUNNEL_ASSIGN_OR_RETURN(writer, SummaryWriter::Create(setup.logdir, goes_on ? step + 1 : 0));
    return writer.Graph(setup.scope);
  }

  bool WishesToStop() const {
    return coordinator.ShouldStop() || (setup.signals != nullptr && setup.signals->received());
  }

  // A rank that stopped alone would fail the others' next step.
  Status AgreeOnStop() {
    if (!setup.is_rank) return OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(Ranks* const ranks, Ranks::Joined());
    RUNNEL_ASSIGN_OR_RETURN(ranks_stop, ranks->Any("the end of a step", WishesToStop()));
    if (ranks_stop) coordinator.RequestStop();
    return OkStatus();
  }

  StatusOr<std::vector<Tensor>> Step(ManagedSession& self, const RunRequest& request) {
    CombinedRun run(setup.session, request);
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<size_t> callers,
                            run.Add({.fetches = run.TakeFetches()}));
    std::vector<std::vector<size_t>> places;
    for (const auto& hook : setup.hooks) {
      RunExtras extras;
      RUNNEL_RETURN_IF_ERROR(hook->BeforeRun(self, extras));
      RUNNEL_ASSIGN_OR_RETURN(places.emplace_back(), run.Add(extras));
    }
    std::vector<size_t> step_place;
    if (setup.global_step) {
      RUNNEL_ASSIGN_OR_RETURN(step_place,
                              run.Add({.fetches = {StepAfter(run, *setup.global_step)}}));
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, run.Run());
    if (setup.global_step) {
      RUNNEL_ASSIGN_OR_RETURN(step, values[step_place[0]].scalar<int64_t>());
    } else {
      ++step;
    }
    for (size_t i = 0; i < places.size(); ++i)
      RUNNEL_RETURN_IF_ERROR(setup.hooks[i]->AfterRun(self, Pick(values, places[i])));
    RUNNEL_RETURN_IF_ERROR(AgreeOnStop());
    return Pick(values, callers);
  }

  // An error is on record before the lock is released, so that no service saves half a step.
  Status Exclusively(const std::function<Status()>& body) {
    if (mutex.is_mine())
      return FailedPrecondition("a hook or a service cannot take a step; it can use raw()");
    const std::lock_guard lock(mutex);
    Status status = CatchExceptions(body);
    if (!status.ok()) coordinator.RequestStop(status);
    return status;
  }

  const Setup setup;
  SummaryWriter writer;
  std::atomic<int64_t> step = 0;
  // Guarded by the mutex.
  Output step_after_run;
  std::atomic<bool> ranks_stop = false;
  FairMutex mutex;
  // Last, so that its threads end before the rest does.
  Coordinator coordinator;
};

ManagedSession::ManagedSession(const Setup& setup) : state_(std::make_unique<State>(setup)) {}

ManagedSession::~ManagedSession() {
  RequestStop();
  state_->coordinator.Join().IgnoreError();
}

Status ManagedSession::RunJob(const std::function<Status(ManagedSession&)>& body) {
  State& state = *state_;
  RUNNEL_RETURN_IF_ERROR(state.ReadStep());
  RUNNEL_RETURN_IF_ERROR(state.StartLog());
  if (state.setup.signals != nullptr) {
    // For those who wait on the coordinator.
    state.coordinator.Repeat(Duration::Seconds(0.05), [this] {
      if (ShouldStop()) RequestStop();
      return OkStatus();
    });
  }
  size_t started = 0;
  const Status start = state.Exclusively([&] {
    while (started < state.setup.hooks.size())
      RUNNEL_RETURN_IF_ERROR(state.setup.hooks[started++]->AfterCreateSession(*this));
    return state.AgreeOnStop();
  });
  if (start.ok()) state.coordinator.RequestStop(CatchExceptions([&] { return body(*this); }));

  // Each of these leaves its error with the coordinator.
  state.coordinator.Join().IgnoreError();
  state.Exclusively([&] { return state.ReadStep(); }).IgnoreError();
  for (size_t i = 0; i < started; ++i)
    state.Exclusively([&] { return state.setup.hooks[i]->End(*this); }).IgnoreError();
  for (size_t i = 0; i < started && status().ok(); ++i)
    state.Exclusively([&] { return state.setup.hooks[i]->AfterEnd(*this); }).IgnoreError();
  return state.coordinator.Join();
}

StatusOr<std::vector<Tensor>> ManagedSession::Run(const RunRequest& request) {
  std::vector<Tensor> fetched;
  const Status result = state_->Exclusively([&] {
    RUNNEL_RETURN_IF_ERROR(status());
    RUNNEL_ASSIGN_OR_RETURN(fetched, state_->Step(*this, request));
    return OkStatus();
  });
  RUNNEL_RETURN_IF_ERROR(result);
  return fetched;
}

// The stop is checked under the lock, so that several threads take no step too many.
Status ManagedSession::RunUntilStopped(const RunRequest& request) {
  while (!ShouldStop()) {
    RUNNEL_RETURN_IF_ERROR(state_->Exclusively(
        [&] { return ShouldStop() ? OkStatus() : state_->Step(*this, request).status(); }));
  }
  return status();
}

const Session& ManagedSession::raw() const { return state_->setup.session; }

bool ManagedSession::ShouldStop() const {
  return state_->setup.is_rank ? state_->ranks_stop || !status().ok() : state_->WishesToStop();
}

void ManagedSession::RequestStop() { state_->coordinator.RequestStop(); }

Status ManagedSession::status() const { return state_->coordinator.status(); }

int64_t ManagedSession::step() const { return state_->step; }

bool ManagedSession::is_chief() const { return state_->setup.is_chief; }

bool ManagedSession::has_own_variables() const { return is_chief() || state_->setup.is_rank; }
const SummaryWriter& ManagedSession::summary_writer() const { return state_->writer; }

Status ManagedSession::PrepareToSave() {
  for (const auto& hook : state_->setup.hooks) RUNNEL_RETURN_IF_ERROR(hook->BeforeSave(*this));
  return OkStatus();
}

Coordinator& ManagedSession::coordinator() { return state_->coordinator; }

void ManagedSession::StartService(Duration interval, std::function<Status()> service) {
  state_->coordinator.Repeat(interval, [this, service = std::move(service)] {
    return state_->Exclusively([&] {
      if (ShouldStop()) return OkStatus();
      RUNNEL_RETURN_IF_ERROR(state_->ReadStep());
      return service();
    });
  });
}

}  // namespace runnel::training
