#include "runnel/cc/eager/function.h"

#include <algorithm>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "runnel/cc/eager/eager.h"
#include "runnel/cc/eager/function_state.h"
#include "runnel/cc/eager/replay.h"
#include "runnel/cc/eager/tape.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/find_op.h"
#include "runnel/cc/graph/inner_function.h"
#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/runtime/eager_context.h"

namespace runnel {

namespace internal {

namespace {

const std::shared_ptr<const NodeDef>& CallDef() {
  static const auto* const kDef = new std::shared_ptr<const NodeDef>(std::make_shared<NodeDef>(
      "Function", *FindOpOrLoadPlugins("StatefulPartitionedCall"), Attrs(), Location()));
  return *kDef;
}

// What is traced depends on which variables are frozen, so a trace serves only while they are.
struct CachedTrace : Trace {
  std::vector<size_t> FrozenNow() const {
    std::vector<size_t> places;
    for (size_t i = 0; i < captured.size(); ++i) {
      if (IsFrozen(captured[i])) places.push_back(i);
    }
    return places;
  }

  std::vector<size_t> frozen;
};

}  // namespace

StatusOr<FunctionBody> Trace::Bind(
    FunctionRef<StatusOr<Endpoint>(Graph&, const Output&)> bind) const {
  const auto graph = std::make_shared<Graph>();
  std::vector<Endpoint> arguments;
  arguments.reserve(body.arguments.size());
  for (const ValueInfo& input : inputs) arguments.push_back(graph->AddArgument("input", input));
  for (const Output& value : captured) {
    RUNNEL_ASSIGN_OR_RETURN(arguments.emplace_back(), bind(*graph, value));
  }
  Rewriter rewriter(body, graph, arguments);
  for (const Node* node : rewriter.nodes()) RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
  FunctionBody bound = rewriter.Finish();
  bound.arguments.resize(inputs.size());
  return RemoveDeadNodes(bound);
}

FunctionState::FunctionState(Function::Body body, FunctionOptions options)
    : body_(std::move(body)), options_(std::move(options)) {}

// Names begin afresh, so that each trace asks for the same variables.
FunctionState::Outputs FunctionState::RunBody(ScopeState state, const Outputs& inputs,
                                              std::vector<GraphBuilder::Capture> known) {
  MarkUsed(OwnerKind::kFunction, resources_->serial);
  if (state.function_variables)
    std::ranges::copy(state.function_variables->inputs(), std::back_inserter(known));
  state.function_variables = std::make_shared<FunctionVariables>(resources_, std::move(known));
  state.sub_scopes = std::make_shared<NameTable>();
  state.prefix.clear();
  state.location = {};
  const Scope inside = std::move(state).ToScope();
  const UsingScope operators(inside);
  const RootState& root_state = *ScopeState::Of(inside).root_state;
  const int64_t steps = root_state.num_steps();
  Outputs results = body_(inside, inputs);
  if (root_state.num_steps() != steps) takes_steps_ = true;
  num_results_ = std::ssize(results);
  return results;
}

StatusOr<std::shared_ptr<const Trace>> FunctionState::NewTrace(const Scope& scope,
                                                               const Outputs* inputs) {
  const std::lock_guard tracing(tracing_mutex_);
  auto trace = std::make_shared<CachedTrace>();
  trace->eager = ScopeState::Of(scope).builder;
  {
    const auto graph = std::make_shared<Graph>();
    const ScopeState state = ScopeState::For(GraphBuilder::Create(
        std::make_shared<RootState>(trace->eager->root_state()->seed()), graph, trace->eager));
    FunctionBody body = {graph, {}, {}, {}};
    Outputs arguments;
    std::vector<GraphBuilder::Capture> known;
    for (size_t i = 0; i < (options_.inputs ? options_.inputs->size() : inputs->size()); ++i) {
      const InputSpec spec = options_.inputs
                                 ? (*options_.inputs)[i]
                                 : InputSpec{"input", (*inputs)[i].dtype(), (*inputs)[i].shape()};
      trace->inputs.push_back({spec.dtype, spec.shape});
      body.arguments.push_back(
          graph->AddArgument(state.root_state->UniqueNodeName(spec.name), trace->inputs.back()));
      arguments.push_back(GraphAccess::Wrap(graph, body.arguments.back()));
      if (inputs != nullptr) known.push_back({(*inputs)[i], body.arguments.back()});
    }

    const absl::Cleanup close = [&] { state.builder->Close(); };
    const Outputs results = RunBody(state, arguments, std::move(known));
    RUNNEL_RETURN_IF_ERROR(state.root_state->status());
    for (const Output& result : results) {
      RUNNEL_RETURN_IF_ERROR(result.status());
      RUNNEL_ASSIGN_OR_RETURN(const Output own, state.Import(result));
      body.results.push_back(GraphAccess::EndpointOf(own));
    }
    for (const GraphBuilder::Capture& capture : state.builder->captures()) {
      trace->captured.push_back(capture.outer);
      body.arguments.push_back(capture.inner);
    }
    RUNNEL_ASSIGN_OR_RETURN(body, RemoveDeadNodes(body));
    RUNNEL_ASSIGN_OR_RETURN(trace->body, ExposeIntermediates(std::move(body)));
  }
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody bound,
                          trace->Bind([](Graph& graph, const Output& value) -> StatusOr<Endpoint> {
                            return graph.AddConstant(value.name(), *value.tensor());
                          }));
  trace->frozen = trace->FrozenNow();
  // Only a tape or an export reads the traced graph, and seldom that of a training step.
  const bool keeps_graph = !takes_steps_ || options_.inputs || Tape::Innermost() != nullptr;
  if (!keeps_graph) trace->body = {nullptr, {}, std::vector<Endpoint>(bound.results.size()), {}};
  RUNNEL_ASSIGN_OR_RETURN(bound, trace->eager->eager()->host().pipeline.Lower(std::move(bound)));
  // The plan is at most as large as the lowered graph, and the traced one about the same.
  trace->bytes = (keeps_graph ? 2 : 1) * EstimateBytes(bound);
  trace->compiled =
      std::make_unique<CompiledFunction>(std::move(bound), trace->eager->eager()->host());
  return trace;
}

StatusOr<std::shared_ptr<const Trace>> FunctionState::TraceFor(const Scope& scope,
                                                               const Outputs* inputs) {
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  ShapeHash hash;
  for (size_t i = 0; !options_.inputs && i < inputs->size(); ++i)
    hash.Add(GraphAccess::EndpointOf((*inputs)[i]).info().shape);
  const auto matches = [&](const ShapeCache::Entry& entry) {
    const auto& known = static_cast<const CachedTrace&>(entry);
    if (known.eager != ScopeState::Of(scope).builder || known.frozen != known.FrozenNow())
      return false;
    if (known.body.graph == nullptr && Tape::Innermost() != nullptr) return false;
    return options_.inputs ||
           std::ranges::equal(known.inputs, *inputs,
                              [](const ValueInfo& traced, const Output& input) {
                                const ValueInfo& given = GraphAccess::EndpointOf(input).info();
                                return traced.dtype == given.dtype && traced.shape == given.shape;
                              });
  };
  const auto create = [&]() -> StatusOr<ShapeCache::Pointer> {
    RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<const Trace> trace, NewTrace(scope, inputs));
    return trace;
  };
  RUNNEL_ASSIGN_OR_RETURN(ShapeCache::Pointer trace,
                          traces_.GetOrCreate(hash.value(), matches, create));
  return std::static_pointer_cast<const Trace>(std::move(trace));
}

// It goes on after an error, and returns the first.
Status FunctionState::Convert(const Scope& scope, std::span<const Input> inputs,
                              Outputs& values) const {
  const std::vector<InputSpec>* specs = options_.inputs ? &*options_.inputs : nullptr;
  if (specs != nullptr && specs->size() != inputs.size()) {
    const Operation failure = scope.Fail(InvalidArgument("the function takes ", specs->size(),
                                                         " inputs, but is given ", inputs.size()));
    values = OutputsOf(failure, specs->size());
    return failure.status();
  }
  Status first;
  values.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InputSpec* spec = specs != nullptr ? &(*specs)[i] : nullptr;
    Output& value = values.emplace_back(
        scope.AsOutput(inputs[i], spec != nullptr ? spec->dtype : DType::kInvalid));
    if (value.ok() && spec != nullptr &&
        (value.dtype() != spec->dtype || !value.shape().IsCompatibleWith(spec->shape))) {
      value = scope
                  .Fail(InvalidArgument("input '", spec->name, "' must be ", spec->dtype,
                                        spec->shape, ", but is ", value.dtype(), value.shape()))
                  .output(0);
    }
    if (first.ok()) first = value.status();
  }
  return first;
}

StatusOr<FunctionState::Outputs> FunctionState::CallEagerly(const Scope& scope, Outputs inputs) {
  absl::InlinedVector<Tensor, 4> values;
  for (const Output& input : inputs) {
    RUNNEL_ASSIGN_OR_RETURN(values.emplace_back(), input.tensor());
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<const Trace> trace, TraceFor(scope, &inputs));
  if (UseRecording::IsActive()) std::ranges::for_each(trace->captured, UseRecording::Note);
  if (Tape::Innermost() != nullptr) {
    inputs.insert(inputs.end(), trace->captured.begin(), trace->captured.end());
    return Replay(scope, trace->body, inputs);
  }
  absl::InlinedVector<Tensor, 4> results(trace->body.results.size());
  RUNNEL_RETURN_IF_ERROR(trace->compiled->Run(values, results, RunControl()));
  return OutputsOf(EagerResult(ScopeState::Of(scope), CallDef(), results), 0);
}

FunctionState::Outputs FunctionState::Call(const Scope& scope, std::span<const Input> inputs) {
  if (!body_) return {scope.Fail(InvalidArgument("the function has no body")).output(0)};
  if (const ScopeState* trace = UsingScope::TraceInside(*ScopeState::Of(scope).builder))
    return Call(ScopeState(*trace).ToScope(), inputs);
  Outputs values;
  Status status = Convert(scope, inputs, values);
  const auto in_graph = [&](const Scope& inside) {
    return RunBody(ScopeState::Of(inside), values, {});
  };
  if (status.ok() && !scope.is_eager()) return ops::Call(scope, in_graph);
  if (status.ok()) {
    StatusOr<Outputs> results = CatchExceptions([&] { return CallEagerly(scope, values); });
    if (results.ok()) return std::move(*results);
    status = results.status();
  }
  const Operation failure = FailWith(ScopeState::Of(scope), status);
  // Tracing it with the failed inputs tells how many results are expected, and runs nothing.
  if (num_results_ < 0 && !std::ranges::all_of(values, &Output::ok))
    InnerFunction(scope, "function").Build(in_graph);
  if (takes_steps_ && scope.is_eager()) ScopeState::Of(scope).root_state->NoteFailedStep(status);
  return OutputsOf(failure, std::max<int64_t>(num_results_, 1));
}

}  // namespace internal

Function::Function(Body body, const FunctionOptions& options)
    : state_(std::make_shared<internal::FunctionState>(std::move(body), options)) {}

std::vector<Output> Function::operator()(const Scope& scope, const InputList& inputs,
                                         Location location) const {
  return state_->Call(scope.At(location), inputs);
}

}  // namespace runnel
