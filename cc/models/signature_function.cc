#include "runnel/cc/models/signature_function.h"

#include "runnel/cc/eager/eager.h"
#include "runnel/cc/eager/replay.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/models/restored_variables.h"
#include "runnel/cc/onnx/origin.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/saved_model/model_writer.h"

namespace runnel::internal {
namespace {

// As one node, in which an exporter finds the origin.
StatusOr<std::vector<Output>> CallWithOrigin(const Scope& s, FunctionBody function,
                                             std::shared_ptr<const FunctionOrigin> origin,
                                             const std::vector<Output>& arguments) {
  function.origin = std::move(origin);
  const Operation call = s.AddOp("StatefulPartitionedCall", {InputList(arguments)},
                                 {{"Tout", DTypesOf(function.results)},
                                  {"f", std::make_shared<const FunctionBody>(function)}});
  RUNNEL_RETURN_IF_ERROR(call.status());
  return OutputsOf(call, 0);
}

// The user knows the variable by its `shared_name`. The node's name is its key in checkpoints.
std::shared_ptr<const NodeDef> NamedAsSaved(const Node& variable, const VariableFacts& facts) {
  auto def = std::make_shared<NodeDef>(*variable.def);
  def->name = ResourceName(variable);
  if (const auto own = facts.names.find(variable.name()); own != facts.names.end())
    def->attrs.Set("shared_name", own->second);
  return def;
}

}  // namespace

StatusOr<ModelResources> ModelResources::Of(const Session& session,
                                            const std::map<std::string, Signature>& signatures,
                                            const VariableFacts& facts,
                                            const SessionOptions& options) {
  ModelResources resources(Scope::NewEagerScope({.threads = options.threads,
                                                 .use_plugins = options.use_plugins,
                                                 .compiler = options.compiler}));
  resources.graph_ = SessionAccess::GraphOf(session);
  std::set<std::string> used;
  for (const auto& [key, signature] : signatures) {
    RUNNEL_ASSIGN_OR_RETURN(const FunctionBody body, ExtractSignature(resources.graph_, signature));
    for (const Node* node : body.graph->nodes()) {
      if (NamesResource(*node)) used.insert(node->name());
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> values,
                          session.Run({.fetches = {used.begin(), used.end()}}));

  // Two nodes may name one resource.
  std::map<const Resource*, Output> known;
  for (const std::string& name : used) {
    const Node* node = resources.graph_->FindNode(name);
    Tensor& value = values[resources.nodes_.size()];
    Output& handle = known[value.scalar<ResourceHandle>()->resource.get()];
    if (handle.empty()) {
      const bool is_variable = IsVariableHandle(*node);
      const bool is_trainable =
          is_variable && IsFloating(node->outputs[0].handle.dtype) && !facts.frozen.contains(name);
      handle = EagerResult(ScopeState::Of(resources.scope_),
                           is_variable ? NamedAsSaved(*node, facts) : node->def,
                           std::span(&value, 1), is_trainable)
                   .output(0);
      RootState& root_state = *ScopeState::Of(resources.scope_).root_state;
      if (is_variable) {
        root_state.AddVariable(resources.variables_.emplace_back(VariableAccess::Of(handle)));
      } else {
        root_state.AddEagerResource(ResourceName(*node), handle);
      }
    }
    resources.nodes_.push_back({node});
    resources.handles_.push_back(handle);
  }
  Guests::MarkLoaded(resources.builder());
  return resources;
}

Function ModelResources::FunctionFor(const Signature& signature,
                                     const std::shared_ptr<const onnx::StoredModel>& source) const {
  std::vector<InputSpec> inputs;
  std::vector<std::string> outputs;
  FunctionBody request = {graph_, {}, {}, {}};
  for (const auto& [key, value] : signature.inputs) {
    inputs.push_back({key, value.dtype(), value.shape()});
    request.arguments.push_back(GraphAccess::EndpointOf(value));
  }
  request.arguments.insert(request.arguments.end(), nodes_.begin(), nodes_.end());
  for (const auto& [key, value] : signature.outputs) {
    outputs.push_back(key);
    request.results.push_back(GraphAccess::EndpointOf(value));
  }
  std::shared_ptr<onnx::OnnxOrigin> origin;
  if (source != nullptr) {
    origin = std::make_shared<onnx::OnnxOrigin>();
    origin->model = source;
    for (const InputSpec& input : inputs) origin->arguments.push_back(input.name);
    for (const Endpoint handle : nodes_) origin->arguments.push_back(ResourceName(*handle.node));
    origin->results = outputs;
  }
  const auto body = [request, origin, handles = handles_, keep = scope_](
                        const Scope& s, std::vector<Output> arguments) {
    arguments.insert(arguments.end(), handles.begin(), handles.end());
    StatusOr<FunctionBody> needed = ExtractRun(request);
    const StatusOr<std::vector<Output>> results =
        !needed.ok()        ? needed.status()
        : origin == nullptr ? Replay(s, *needed, arguments)
                            : CallWithOrigin(s, std::move(*needed), origin, arguments);
    return results.ok()
               ? *results
               : OutputsOf(FailWith(ScopeState::Of(s), results.status()), request.results.size());
  };
  return Function(body, {.inputs = inputs, .outputs = outputs});
}

}  // namespace runnel::internal
