#include "runnel/cc/session/compiled_graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "runnel/cc/graph/prepare_to_run.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/session/run_controls.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/runtime/compiled_function.h"
#include "runnel/core/runtime/host.h"
#include "runnel/core/runtime/variable_resource.h"

namespace runnel {

Output ops::Arg(const Scope& scope, DType dtype, int index, Location location) {
  return scope.Call("_Arg", {}, {{"T", dtype}, {"index", index}}, location).output(0);
}

Operation ops::Retval(const Scope& scope, const Input& value, int index, Location location) {
  return scope.Call("_Retval", {value}, {{"index", index}}, location);
}

Operation ops::Send(const Scope& scope, const Input& value, const std::string& name,
                    Location location) {
  return scope.Call("_Send", {value}, {{"tensor_name", name}}, location);
}

Operation ops::HostSend(const Scope& scope, const Input& value, const std::string& name,
                        Location location) {
  return scope.Call("_HostSend", {value}, {{"tensor_name", name}}, location);
}

Output ops::Recv(const Scope& scope, DType dtype, const std::string& name, Location location) {
  return scope.Call("_Recv", {}, {{"tensor_type", dtype}, {"tensor_name", name}}, location)
      .output(0);
}

struct internal::CompiledGraphState {
  explicit CompiledGraphState(HostOptions options) : host(std::move(options)) {}

  const Host host;
  // Those that a run is given, with their indices.
  std::vector<std::pair<int, Argument>> inputs;
  std::vector<int> updated;
  size_t num_results = 0;
  std::optional<CompiledFunction> compiled;
};

namespace {

using Kind = Argument::Kind;

StatusOr<std::vector<const Node*>> ByIndex(const Graph& graph, std::string_view op) {
  std::map<int64_t, const Node*> found;
  for (const Node* node : graph.nodes()) {
    if (node->op().name != op) continue;
    const int64_t index = node->def->attrs.Get<int64_t>("index");
    if (!found.emplace(index, node).second)
      return InvalidArgument("two ", op, " nodes have the index ", index);
  }
  std::vector<const Node*> nodes;
  for (const auto& [index, node] : found) {
    if (index != std::ssize(nodes))
      return InvalidArgument("no ", op, " node has the index ", nodes.size());
    nodes.push_back(node);
  }
  return nodes;
}

StatusOr<FunctionBody> AsFunction(const std::shared_ptr<const Graph>& graph) {
  FunctionBody request = {graph, {}, {}, {}};
  RUNNEL_ASSIGN_OR_RETURN(const auto arguments, ByIndex(*graph, "_Arg"));
  RUNNEL_ASSIGN_OR_RETURN(const auto results, ByIndex(*graph, "_Retval"));
  for (const Node* argument : arguments) request.arguments.push_back({argument});
  for (const Node* result : results) {
    request.results.push_back(result->inputs[0]);
    request.targets.insert(request.targets.end(), result->control_inputs.begin(),
                           result->control_inputs.end());
  }
  for (const Node* node : graph->nodes()) {
    if (IsVariableHandle(*node))
      return node->def->Blame(
          InvalidArgument("a variable of a compiled graph must be an argument"));
    if (node->effects.must_run()) request.targets.push_back(node);
  }
  return ExtractRun(request);
}

StatusOr<Endpoint> Bind(const Argument& argument, Endpoint node, Graph& graph) {
  if (!IsValid(argument.dtype) || argument.dtype == DType::kResource)
    return InvalidArgument("it cannot be of type ", argument.dtype);
  RUNNEL_RETURN_IF_ERROR(ValidateShape(argument.shape));
  const DType dtype = argument.kind == Kind::kVariable   ? DType::kResource
                      : argument.kind == Kind::kConstant ? argument.value.dtype()
                                                         : argument.dtype;
  if (dtype != node.info().dtype) {
    return InvalidArgument("it is ",
                           argument.kind == Kind::kVariable ? "a variable" : DTypeName(dtype),
                           ", but its _Arg node is ", node.info().dtype);
  }
  if (argument.kind == Kind::kVariable)
    return graph.AddArgument(
        node.name(), {.dtype = dtype, .shape = {}, .handle = {argument.dtype, argument.shape}});
  if (argument.kind != Kind::kConstant)
    return graph.AddArgument(node.name(), {dtype, argument.shape});
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, Retain(argument.value));
  return graph.AddConstant(node.name(), value);
}

StatusOr<FunctionBody> BindAll(const FunctionBody& function,
                               const std::vector<Argument>& arguments) {
  if (arguments.size() != function.arguments.size())
    return InvalidArgument("the graph has ", function.arguments.size(), " _Arg nodes, but ",
                           arguments.size(), " arguments are given");
  const auto graph = std::make_shared<Graph>();
  std::vector<Endpoint> values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const StatusOr<Endpoint> value = Bind(arguments[i], function.arguments[i], *graph);
    RUNNEL_RETURN_IF_ERROR(value.status().WithContext(absl::StrCat("argument ", i)));
    values.push_back(*value);
  }
  Rewriter rewriter(function, graph, values);
  for (const Node* node : rewriter.nodes()) RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
  FunctionBody bound = rewriter.Finish();
  std::erase_if(bound.arguments, [](Endpoint value) { return value.node->is_constant(); });
  return bound;
}

// A loop or a branch that writes may write any variable that it is given.
bool MayWrite(const FunctionBody& function, Endpoint variable) {
  std::set<const Node*> handles = {variable.node};
  for (const Node* node : function.graph->nodes()) {
    for (int i = 0; i < std::ssize(node->inputs); ++i) {
      if (node->inputs[i].info().dtype != DType::kResource ||
          !handles.contains(node->inputs[i].node))
        continue;
      if (node->effects.writes_resources &&
          (node->effects.calls_functions || node->def->InputDef(i).is_written))
        return true;
      handles.insert(node);
    }
  }
  return false;
}

StatusOr<Tensor> ValueFor(int index, const Argument& argument, const Tensor& input,
                          BufferPool& pool) {
  const bool is_variable = argument.kind == Kind::kVariable;
  if ((input.has_value() || !is_variable) &&
      (input.dtype() != argument.dtype || !input.shape().IsCompatibleWith(argument.shape))) {
    return InvalidArgument("argument ", index, " must be ", argument.dtype, argument.shape,
                           ", but is ", input.dtype(), input.shape());
  }
  if (!is_variable) return input;
  const auto variable = std::make_shared<VariableResource>(absl::StrCat("argument ", index));
  if (input.has_value()) RUNNEL_RETURN_IF_ERROR(variable->Assign(input, pool));
  return Tensor::Scalar(ResourceHandle{variable, {argument.dtype, argument.shape}});
}

}  // namespace

StatusOr<CompiledGraph> CompiledGraph::Compile(const Scope& scope,
                                               const std::vector<Argument>& arguments,
                                               const CompileOptions& options) {
  return CatchExceptions([&]() -> StatusOr<CompiledGraph> {
    RUNNEL_RETURN_IF_ERROR(scope.status());
    const internal::GraphBuilder& builder = *internal::ScopeState::Of(scope).builder;
    if (scope.is_eager() || builder.parent() != nullptr)
      return InvalidArgument("only the graph of a root Scope can be compiled");
    RUNNEL_ASSIGN_OR_RETURN(
        HostOptions host,
        internal::PrepareToRun(options.threads, options.use_plugins, options.compiler));
    host.seed = builder.root_state()->seed();
    const auto state = std::make_shared<internal::CompiledGraphState>(std::move(host));
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody function, AsFunction(builder.graph()));
    RUNNEL_ASSIGN_OR_RETURN(function, BindAll(function, arguments));
    RUNNEL_ASSIGN_OR_RETURN(function, state->host.view().pipeline.Lower(std::move(function)));
    for (int i = 0; i < std::ssize(arguments); ++i) {
      if (arguments[i].kind == Kind::kConstant) continue;
      if (arguments[i].kind == Kind::kVariable &&
          MayWrite(function, function.arguments[state->inputs.size()]))
        state->updated.push_back(i);
      state->inputs.emplace_back(i, arguments[i]);
    }
    state->num_results = function.results.size();
    std::vector<Shape> shapes;
    shapes.reserve(function.arguments.size());
    for (const Endpoint argument : function.arguments) shapes.push_back(argument.info().shape);
    state->compiled.emplace(std::move(function), state->host.view());
    if (std::ranges::all_of(shapes, &Shape::is_fully_defined))
      RUNNEL_RETURN_IF_ERROR(state->compiled->WarmUp(shapes));
    return CompiledGraph(state);
  });
}

const std::vector<int>& CompiledGraph::updated_arguments() const { return state_->updated; }

StatusOr<CompiledResults> CompiledGraph::Run(std::span<const Tensor> inputs,
                                             const CallControl& control) const {
  return CatchExceptions([&]() -> StatusOr<CompiledResults> {
    if (inputs.size() != state_->inputs.size())
      return InvalidArgument("the graph takes ", state_->inputs.size(), " inputs, but is given ",
                             inputs.size());
    RunControl own;
    RUNNEL_RETURN_IF_ERROR(
        internal::SetControls(control.timeout, control.cancellation, control.rendezvous, own));
    std::vector<Tensor> values(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(values[i], ValueFor(state_->inputs[i].first, state_->inputs[i].second,
                                                  inputs[i], state_->host.view().buffers));
    }
    CompiledResults results = {.values = std::vector<Tensor>(state_->num_results)};
    RUNNEL_RETURN_IF_ERROR(state_->compiled->Run(values, results.values, own));
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [index, argument] = state_->inputs[i];
      if (!std::ranges::binary_search(state_->updated, index)) continue;
      const VariableResource& variable = **VariableResource::Of(values[i]);
      RUNNEL_ASSIGN_OR_RETURN(Tensor value,
                              variable.is_initialized() ? variable.Read(argument.dtype) : Tensor());
      results.updates.push_back({index, std::move(value)});
    }
    return results;
  });
}

}  // namespace runnel
