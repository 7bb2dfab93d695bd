#include "runnel/cc/session/session.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <absl/container/inlined_vector.h>
#include <absl/strings/numbers.h>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/session/run_controls.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/cc/session/targets.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"

namespace runnel {

namespace {

using internal::GraphAccess;

StatusOr<Tensor> ValueFor(Endpoint where, const Literal& literal) {
  const ValueInfo& expected = where.info();
  StatusOr<Tensor> value = literal.ToTensor(expected.dtype);
  if (value.ok() && !value->shape().IsCompatibleWith(expected.shape)) {
    value = InvalidArgument("expected the shape ", expected.shape, ", but got ", value->shape());
  }
  if (value.ok()) return value;
  return value.status().WithContext(absl::StrCat("the feed for '", where.name(), "'"));
}

}  // namespace

struct internal::SessionState {
  // The feeds of a run, checked against the graph.
  struct Feeds {
    absl::InlinedVector<Endpoint, 8> where;
    absl::InlinedVector<Tensor, 8> values;
  };

  std::shared_ptr<RootState> root_state;
  std::shared_ptr<const Graph> graph;
  std::unique_ptr<SessionBackend> backend;
  // Operators on the graph's values need it.
  std::shared_ptr<GraphBuilder> builder;
  bool auto_initializes;
  std::unique_ptr<RegisteredInitializers> initializers;

  StatusOr<const Node*> Resolve(const Operation& operation) const {
    RUNNEL_RETURN_IF_ERROR(operation.status());
    const Node* node = GraphAccess::NodeOf(operation);
    if (node->graph == graph.get()) return node;
    return InvalidArgument(
        "'", node->name(),
        "' belongs to another graph than the session's, or to the inside of a loop");
  }

  StatusOr<const Node*> Resolve(std::string_view name) const {
    if (const Node* node = graph->FindNode(name)) return node;
    return NotFound("the graph has no node named '", name, "'");
  }

  StatusOr<const Node*> Resolve(const NodeRef& node) const {
    return node.name_.empty() ? Resolve(node.operation_) : Resolve(std::string_view(node.name_));
  }

  StatusOr<Endpoint> Resolve(const ValueRef& value) const {
    if (value.name_.empty()) {
      RUNNEL_RETURN_IF_ERROR(Resolve(value.output_.operation()).status());
      return GraphAccess::EndpointOf(value.output_);
    }
    std::string_view name = value.name_;
    int index = 0;
    const size_t colon = name.rfind(':');
    if (colon != std::string_view::npos && absl::SimpleAtoi(name.substr(colon + 1), &index)) {
      name = name.substr(0, colon);
    }
    RUNNEL_ASSIGN_OR_RETURN(const Node* node, Resolve(name));
    if (index >= 0 && index < node->num_outputs()) return Endpoint{node, index};
    return InvalidArgument("'", name, "' has ", node->num_outputs(), " outputs, so '", value.name_,
                           "' is not a value");
  }

  StatusOr<Endpoint> ResolveFeed(const ValueRef& value) const {
    if (value.is_variable_) return InvalidArgument("a Variable cannot be fed; Assign to it");
    return Resolve(value);
  }

  Status ResolveFeeds(const std::vector<Feed>& given, Feeds& feeds) const {
    for (const Feed& feed : given) {
      RUNNEL_ASSIGN_OR_RETURN(feeds.where.emplace_back(), ResolveFeed(feed.where));
      RUNNEL_ASSIGN_OR_RETURN(feeds.values.emplace_back(),
                              ValueFor(feeds.where.back(), feed.value));
    }
    return OkStatus();
  }

  Status AutoInitialize(std::span<const Endpoint> feeds, std::span<const Tensor> values,
                        const RunControl& control) const {
    RUNNEL_DCHECK(feeds.size() == values.size());
    if (!auto_initializes) return OkStatus();
    const ForkGuard fork_guard;
    RUNNEL_RETURN_IF_ERROR(fork_guard.status());
    return initializers->CatchUp({*backend, {feeds, {}, {}}, values, control});
  }

  StatusOr<std::vector<Tensor>> Run(const RunRequest& request, RunControl& control) const {
    const ForkGuard fork_guard;
    RUNNEL_RETURN_IF_ERROR(fork_guard.status());
    RUNNEL_RETURN_IF_ERROR(root_state->status());
    RUNNEL_RETURN_IF_ERROR(
        SetControls(request.timeout, request.cancellation, request.rendezvous, control));
    Feeds feeds;
    RUNNEL_RETURN_IF_ERROR(ResolveFeeds(request.feeds, feeds));
    absl::InlinedVector<Endpoint, 8> fetches;
    for (const ValueRef& fetch : request.fetches) {
      RUNNEL_ASSIGN_OR_RETURN(fetches.emplace_back(), Resolve(fetch));
    }
    absl::InlinedVector<const Node*, 8> targets;
    for (const NodeRef& target : request.targets) {
      RUNNEL_ASSIGN_OR_RETURN(targets.emplace_back(), Resolve(target));
    }
    const RunSignature signature = {feeds.where, fetches, targets};
    if (request.initialize)
      return initializers->RunAll({*backend, signature, feeds.values, control});
    RUNNEL_RETURN_IF_ERROR(AutoInitialize(feeds.where, feeds.values, control));
    return backend->Run(signature, feeds.values, control);
  }

  Status RunInitOp(const Operation& init_op, Preserve preserve, const std::vector<Feed>& given,
                   Duration timeout) const {
    const ForkGuard fork_guard;
    RUNNEL_RETURN_IF_ERROR(fork_guard.status());
    RUNNEL_RETURN_IF_ERROR(root_state->status());
    RunControl control;
    RUNNEL_RETURN_IF_ERROR(SetControls(timeout, {}, nullptr, control));
    Feeds feeds;
    RUNNEL_RETURN_IF_ERROR(ResolveFeeds(given, feeds));
    RUNNEL_ASSIGN_OR_RETURN(const Node* node, Resolve(init_op));
    RUNNEL_RETURN_IF_ERROR(AutoInitialize(feeds.where, feeds.values, control));
    return RunInitializers({node}, preserve,
                           {*backend, {feeds.where, {}, {}}, feeds.values, control})
        .status();
  }
};

const std::shared_ptr<const Graph>& internal::SessionAccess::GraphOf(const Session& session) {
  return session.state_->graph;
}

internal::RootState& internal::SessionAccess::RootStateOf(const Session& session) {
  return *session.state_->root_state;
}

SessionBackend& internal::SessionAccess::BackendOf(const Session& session) {
  return *session.state_->backend;
}

void internal::SessionAccess::SwapBackend(const Session& session,
                                          std::unique_ptr<SessionBackend>& backend) {
  session.state_->backend.swap(backend);
}

StatusOr<Endpoint> internal::SessionAccess::ResolveFeed(const Session& session,
                                                        const ValueRef& value) {
  return session.state_->ResolveFeed(value);
}

StatusOr<Endpoint> internal::SessionAccess::Resolve(const Session& session, const ValueRef& value) {
  return session.state_->Resolve(value);
}

StatusOr<const Node*> internal::SessionAccess::Resolve(const Session& session,
                                                       const NodeRef& node) {
  return session.state_->Resolve(node);
}

Status internal::SessionAccess::AutoInitialize(const Session& session,
                                               std::span<const Endpoint> feeds,
                                               std::span<const Tensor> values,
                                               const RunControl& control) {
  return session.state_->AutoInitialize(feeds, values, control);
}

Status internal::SessionAccess::RunInitOp(const Session& session, const Operation& init_op,
                                          Preserve preserve, const std::vector<Feed>& feeds,
                                          Duration timeout) {
  return CatchExceptions(
      [&] { return session.state_->RunInitOp(init_op, preserve, feeds, timeout); });
}

internal::ResourceStore internal::SessionAccess::StoreOf(const Session& session,
                                                         const RunControl& control) {
  return internal::StoreOf(BackendOf(session), control);
}

Session::Session(std::shared_ptr<internal::SessionState> state) : state_(std::move(state)) {}
Session::Session(const Session&) = default;
Session& Session::operator=(const Session&) = default;
Session::~Session() = default;

StatusOr<Session> Session::Create(const Scope& scope, const SessionOptions& options) {
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  RUNNEL_RETURN_IF_ERROR(scope.status());
  const internal::ScopeState& state = internal::ScopeState::Of(scope);
  if (scope.is_eager())
    return InvalidArgument("an eager Scope runs its ops itself, and needs no Session");
  if (state.builder->parent() != nullptr) {
    return InvalidArgument(
        "a Session cannot be made from the Scope of a function, a branch or a loop");
  }
  const std::shared_ptr<const Graph> graph = state.builder->graph();
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<SessionBackend> backend, CatchExceptions([&] {
                            return internal::ConnectToTarget(graph, state.root_state->seed(),
                                                             options);
                          }));
  return Session(std::make_shared<internal::SessionState>(
      state.root_state, graph, std::move(backend), state.builder, options.auto_initialize,
      std::make_unique<internal::RegisteredInitializers>(*state.root_state)));
}

StatusOr<std::vector<Tensor>> Session::Run(const RunRequest& request) const {
  RunControl control;
  std::optional<internal::StepRecorder> recorder;
  if (request.kernels_used != nullptr || request.profile != nullptr)
    control.set_observer(&recorder.emplace(request.kernels_used, request.profile));
  return CatchExceptions([&] { return state_->Run(request, control); });
}

StatusOr<Tensor> Session::Fetch(const ValueRef& value, std::vector<Feed> feeds) const {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> values,
                          Run({.feeds = std::move(feeds), .fetches = {value}}));
  return std::move(values[0]);
}

Status Session::RunInit(std::vector<Feed> feeds) const {
  return Run({.feeds = std::move(feeds), .initialize = true}).status();
}

Status Session::RunTarget(const NodeRef& target, std::vector<Feed> feeds) const {
  return Run({.feeds = std::move(feeds), .targets = {target}}).status();
}

Session::Runner& Session::Runner::Feed(const ValueRef& where, const Literal& value) {
  request_.feeds.push_back({where, value});
  return *this;
}

Session::Runner& Session::Runner::Fetch(const ValueRef& value) {
  request_.fetches.push_back(value);
  return *this;
}

Session::Runner& Session::Runner::AddTarget(const NodeRef& target) {
  request_.targets.push_back(target);
  return *this;
}

Session::Runner& Session::Runner::DoInitialization() {
  request_.initialize = true;
  return *this;
}

}  // namespace runnel
