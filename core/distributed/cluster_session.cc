#include "runnel/core/distributed/cluster_session.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <stop_token>
#include <thread>
#include <tuple>

#include "runnel/core/base/errors.h"
#include "runnel/core/distributed/link.h"
#include "runnel/core/distributed/partition.h"
#include "runnel/core/graph/lower.h"

namespace runnel::cluster {
namespace {

// The first error of any part, which stops the others.
class Outcome {
 public:
  explicit Outcome(const RunControl& caller)
      : on_cancel_(caller.cancellation(), [this] { Note(Cancelled("the run was cancelled")); }) {}

  void Note(const Status& status) {
    if (status.ok()) return;
    if (const std::lock_guard lock(mutex_); first_error_.ok()) first_error_ = status;
    stop_.request_stop();
  }

  std::stop_token token() const { return stop_.get_token(); }

  Status status() {
    const std::lock_guard lock(mutex_);
    return first_error_;
  }

 private:
  std::mutex mutex_;
  Status first_error_;
  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> on_cancel_;
};

template <typename T>
std::vector<T> Pick(std::span<const T> all, const std::vector<size_t>& places) {
  std::vector<T> picked(places.size());
  std::ranges::transform(places, picked.begin(), [&](size_t place) { return all[place]; });
  return picked;
}

class ClusterSession final : public SessionBackend {
 public:
  ClusterSession(std::shared_ptr<const Graph> graph, const ClusterSessionOptions& options,
                 Network network)
      : SessionBackend(std::move(graph)),
        run_timeout_(options.connection.run_timeout),
        context_{options.settings, std::move(network)} {}
  ~ClusterSession() override {
    ForgetSignatures();
    if (process_ == getpid()) return;
    // The connections are the parent's.
    for (auto& [task, link] : links_) std::ignore = link.release();
  }

  Status Connect(const ClusterSessionOptions& options) {
    RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<Link> link,
                            options.worker != nullptr
                                ? OpenLocalLink(options.worker, context_)
                                : OpenRemoteLink("", options.address, context_, {}));
    home_ = link.get();
    links_[home_->task()] = std::move(link);
    return OkStatus();
  }

  StatusOr<std::shared_ptr<const Runnable>> CompileFunction(FunctionBody function) override;
  bool has_lost_a_server() const override { return context_.has_lost_a_server; }

 private:
  class Function;

  RunControl WithDeadline(RunControl control) const {
    constexpr double kLongestSeconds = 1e9;
    if (std::isinf(control.seconds_left()) && run_timeout_.seconds() < kLongestSeconds)
      control.set_timeout(static_cast<int64_t>(run_timeout_.seconds() * 1e9));
    return control;
  }

  // A run that waits here must still heed its own deadline.
  StatusOr<std::unique_lock<std::timed_mutex>> LockLinks(const RunControl& control) {
    std::unique_lock lock(mutex_, std::defer_lock);
    while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(10)))
      RUNNEL_RETURN_IF_ERROR(control.Check());
    return lock;
  }

  // With the lock held.
  StatusOr<Link*> LinkTo(const std::string& task, const RunControl& control) {
    std::unique_ptr<Link>& link = links_[task];
    if (link == nullptr) {
      RUNNEL_ASSIGN_OR_RETURN(link,
                              OpenRemoteLink(task, home_->cluster().at(task), context_, control));
    }
    return link.get();
  }

  const pid_t process_ = getpid();
  const Duration run_timeout_;
  LinkContext context_;
  const Link* home_ = nullptr;
  // Guards the links, and the compiling of parts.
  std::timed_mutex mutex_;
  std::map<std::string, std::unique_ptr<Link>> links_;
};

// The parts go to their tasks in the first run, and so under its deadline.
class ClusterSession::Function final : public Runnable {
 public:
  Function(ClusterSession& session, Partition partition)
      : session_(session), partition_(std::move(partition)), compiled_(partition_.parts.size()) {}

  Status RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                 std::span<const std::span<std::byte>> /*destinations*/,
                 const RunControl& given) const override {
    RunControl control = session_.WithDeadline(given);
    RUNNEL_RETURN_IF_ERROR(control.Check());
    RUNNEL_RETURN_IF_ERROR(CompileParts(control));
    Outcome outcome(given);
    control.set_cancellation(outcome.token());

    Runs runs;
    for (size_t i = 0; i < compiled_.size(); ++i)
      runs.push_back(compiled_[i]->Start(Pick(arguments, partition_.parts[i].arguments), control));
    const auto finish = [&](size_t part) {
      outcome.Note(CatchExceptions([&] { return Finish(runs, part, results); }));
    };
    std::vector<std::jthread> helpers;
    outcome.Note(CatchExceptions([&] {
      const size_t own = PartForCaller();
      for (size_t i = 0; i < runs.size(); ++i) {
        if (i != own) helpers.emplace_back(finish, i);
      }
      if (own < runs.size()) finish(own);
      return OkStatus();
    }));
    helpers.clear();
    return outcome.status();
  }

  Status WarmUp(std::span<const Shape> shapes) const override {
    RUNNEL_RETURN_IF_ERROR(CompileParts(session_.WithDeadline({})));
    for (size_t i = 0; i < compiled_.size(); ++i)
      RUNNEL_RETURN_IF_ERROR(compiled_[i]->WarmUp(Pick(shapes, partition_.parts[i].arguments)));
    return OkStatus();
  }

 private:
  using Runs = std::vector<std::unique_ptr<PartRun>>;

  Status CompileParts(const RunControl& control) const {
    if (session_.process_ != getpid())
      return FailedPrecondition("a forked child cannot use its parent's session on a server");
    if (is_compiled_) return OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const auto lock, session_.LockLinks(control));
    for (size_t i = 0; i < compiled_.size(); ++i) {
      if (compiled_[i] != nullptr) continue;
      RUNNEL_ASSIGN_OR_RETURN(Link * link, session_.LinkTo(partition_.parts[i].task, control));
      RUNNEL_ASSIGN_OR_RETURN(compiled_[i], link->Compile(partition_.parts[i].function, control));
    }
    is_compiled_ = true;
    return OkStatus();
  }

  // The one that may run in this process, if there is one.
  size_t PartForCaller() const {
    const auto home = std::ranges::find(partition_.parts, session_.home_->task(), &Part::task);
    return home == partition_.parts.end() ? 0 : home - partition_.parts.begin();
  }

  Status Finish(const Runs& runs, size_t part, std::span<Tensor> results) const {
    const Sender send = [&](const std::string& name, const Tensor& value) {
      const auto receiver = partition_.receivers.find(name);
      if (receiver != partition_.receivers.end())
        return runs[receiver->second]->Deliver(name, value);
      return Unimplemented("a session on a cluster has no rendezvous for '", name, "'");
    };
    const std::vector<size_t>& places = partition_.parts[part].results;
    std::vector<Tensor> own(places.size());
    RUNNEL_RETURN_IF_ERROR(runs[part]->Finish(own, send));
    for (size_t i = 0; i < own.size(); ++i) results[places[i]] = std::move(own[i]);
    return OkStatus();
  }

  ClusterSession& session_;
  const Partition partition_;
  mutable std::vector<std::unique_ptr<const CompiledPart>> compiled_;
  mutable std::atomic<bool> is_compiled_ = false;
};

StatusOr<std::shared_ptr<const Runnable>> ClusterSession::CompileFunction(FunctionBody function) {
  std::set<std::string> tasks = {home_->task()};
  for (const auto& [task, address] : home_->cluster()) tasks.insert(task);
  RUNNEL_ASSIGN_OR_RETURN(function, Flatten(std::move(function)));
  RUNNEL_ASSIGN_OR_RETURN(Partition partition, PartitionFunction(function, home_->task(), tasks));
  return std::make_shared<Function>(*this, std::move(partition));
}

}  // namespace

StatusOr<std::unique_ptr<SessionBackend>> NewClusterSession(std::shared_ptr<const Graph> graph,
                                                            const ClusterSessionOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(Network network, Network::Load(options.connection));
  auto session = std::make_unique<ClusterSession>(std::move(graph), options, std::move(network));
  RUNNEL_RETURN_IF_ERROR(session->Connect(options));
  return session;
}

}  // namespace runnel::cluster
