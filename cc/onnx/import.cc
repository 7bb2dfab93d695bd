#include "runnel/cc/onnx/import.h"

#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/graph_importer.h"
#include "runnel/cc/onnx/trainable.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {
namespace {

using Names = std::set<std::string_view>;

Names AllNamesOf(const StoredGraph& graph) {
  Names names;
  for (const NamedValue& input : graph.inputs) names.insert(input.name);
  for (const StoredTensor& tensor : graph.initializers) names.insert(tensor.name);
  for (const StoredNode& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

// The graph's own inputs that have no initializer.
std::vector<std::string> RequiredInputsOf(const StoredGraph& graph) {
  Names optional;
  for (const StoredTensor& tensor : graph.initializers) optional.insert(tensor.name);
  std::vector<std::string> names = NamesOf(graph.inputs);
  std::erase_if(names, [&](const std::string& name) { return optional.contains(name); });
  return names;
}

Status CheckNames(const StoredGraph& graph, const Selection& selection) {
  const Names all = AllNamesOf(graph);
  for (const std::string& name : selection.inputs) {
    if (all.contains(name)) continue;
    return NotFound("there is no input or inner tensor '", name,
                    "'; the inputs are: ", absl::StrJoin(RequiredInputsOf(graph), ", "));
  }
  for (const std::string& name : selection.outputs) {
    if (all.contains(name)) continue;
    return NotFound("there is no output or inner tensor '", name,
                    "'; the outputs are: ", absl::StrJoin(NamesOf(graph.outputs), ", "));
  }
  return OkStatus();
}

std::map<std::string_view, ValueType> DeclaredTypesOf(const StoredGraph& graph) {
  std::map<std::string_view, ValueType> types;
  for (const auto* values : {&graph.inputs, &graph.outputs, &graph.declared}) {
    for (const NamedValue& value : *values) types.emplace(value.name, value.type);
  }
  for (const StoredTensor& tensor : graph.initializers)
    types.emplace(tensor.name, ValueType{.element = tensor.type, .shape = tensor.shape});
  return types;
}

StatusOr<Value> AddInput(const Scope& scope, std::string_view name, const ValueType& type) {
  using enum ValueType::Container;
  if (std::ranges::count(type.containers, kMap) > 0) return Unimplemented("a map cannot be fed");
  if (type.element == ElementType::kUndefined)
    return InvalidArgument("the file does not give its type");
  RUNNEL_ASSIGN_OR_RETURN(const ElementTraits traits, TraitsOfElement(type.element));
  const Scope s = scope.WithName(NodeNameFor(name));
  if (type.containers.empty()) {
    return Value{ops::Placeholder(s, traits.dtype, {.shape = type.shape}),
                 traits.is_emulated ? type.element : ElementType::kUndefined};
  }
  // As for inner values, only the rank is used, and 0 may stand for an unknown one.
  const Contents contents = {
      .is_sequence = type.containers.back() == kSequence,
      .is_optional = type.containers[0] == kOptional,
      .shape = type.shape.rank() > 0 ? Shape::OfRank(type.shape.rank()) : Shape::UnknownRank()};
  if (std::ssize(type.containers) != (contents.is_sequence && contents.is_optional ? 2 : 1))
    return Unimplemented("only a tensor, a sequence of them, or an optional of either can be fed");
  return Value{contents.is_optional
                   ? ops::PlaceholderWithDefault(s, ops::OptionalNone(scope), Shape())
                   : ops::Placeholder(s, DType::kVariant, {.shape = Shape()}),
               type.element, contents};
}

// A whole model takes all its inputs, as it does elsewhere. A part takes those that it reads.
std::vector<std::string> InputsFor(const StoredGraph& graph, const Selection& selection,
                                   std::span<const StoredNode* const> nodes,
                                   const std::vector<std::string>& outputs) {
  std::vector<std::string> inputs = RequiredInputsOf(graph);
  if (!selection.inputs.empty() || !selection.outputs.empty()) {
    Names read(outputs.begin(), outputs.end());
    for (const StoredNode* node : nodes)
      std::ranges::copy(ValuesReadBy(*node), std::inserter(read, read.end()));
    std::erase_if(inputs, [&](const std::string& name) { return !read.contains(name); });
  }
  inputs.insert(inputs.end(), selection.inputs.begin(), selection.inputs.end());
  return inputs;
}

StatusOr<ImportedModel> Import(const Scope& scope, const StoredModel& model,
                               const Selection& selection) {
  const StoredGraph& graph = model.graph;
  RUNNEL_RETURN_IF_ERROR(CheckNames(graph, selection));
  const std::vector<std::string> outputs =
      selection.outputs.empty() ? NamesOf(graph.outputs) : selection.outputs;
  if (outputs.empty()) return InvalidArgument("it has no outputs");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const StoredNode*> nodes,
                          NeededNodes(graph, outputs, selection.inputs));
  RUNNEL_ASSIGN_OR_RETURN(const Survey survey, SurveyNodes(model, nodes));
  if (!survey.unsupported.empty())
    return Unimplemented("Runnel does not support: ", absl::StrJoin(survey.unsupported, ", "));

  ImportContext context(model);
  GraphImporter importer(scope, context);
  ImportedModel imported;
  std::map<std::string_view, ValueType> types = DeclaredTypesOf(graph);
  const std::vector<std::string> inputs = InputsFor(graph, selection, nodes, outputs);
  for (const std::string& name : inputs) {
    if (imported.inputs.contains(name)) continue;
    const StatusOr<Value> input = AddInput(scope, name, types[name]);
    if (!input.ok()) return input.status().WithContext(absl::StrCat("input '", name, "'"));
    importer.Bind(name, *input);
    imported.inputs[name] = input->output;
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const StoredTensor*> trainable,
                          ChooseTrainable(model, nodes, selection.trainable));
  for (const StoredTensor* weight : trainable) {
    if (imported.inputs.contains(weight->name)) continue;
    RUNNEL_ASSIGN_OR_RETURN(const Tensor value, Decode(*weight));
    const Output handle = ops::VarHandleOp(scope.WithName(NodeNameFor(weight->name)), value.dtype(),
                                           value.shape(), {.shared_name = weight->name});
    importer.Bind(weight->name, {ops::ReadVariableOp(scope, handle, value.dtype())});
    imported.variables.push_back(handle);
    imported.initial_values.push_back(value);
  }
  importer.ImportMainNodes(nodes);
  for (const std::string& name : outputs) imported.outputs[name] = importer.Find(name).output;
  RUNNEL_RETURN_IF_ERROR(scope.TakeStatus());
  return imported;
}

}  // namespace

StatusOr<ImportedModel> ImportModel(const Scope& scope, const StoredModel& model,
                                    const Selection& selection) {
  internal::ScopeState state = internal::ScopeState::Of(scope);
  state.omits_locations = true;
  return CatchExceptions([&] { return Import(std::move(state).ToScope(), model, selection); });
}

}  // namespace runnel::onnx
