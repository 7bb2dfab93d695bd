#include "runnel/cc/onnx/export/node_exporter.h"

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/graph/widen.h"

namespace runnel::onnx {
namespace {

using internal::GraphAccess;

std::vector<ExportedValue> Named(const Node& node, const Names& names) {
  std::vector<ExportedValue> values;
  values.reserve(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i)
    values.push_back({names.at(i), node.outputs[i].dtype, node.outputs[i].shape});
  return values;
}

Names NamesIn(const std::vector<ExportedValue>& values) {
  Names names;
  for (const ExportedValue& value : values) names.push_back(value.name);
  return names;
}

}  // namespace

bool IsForeign(const ValueType& type) {
  const StatusOr<ElementTraits> traits = TraitsOfElement(type.element);
  return !type.containers.empty() || (traits.ok() && traits->is_emulated);
}

NodeExporter::NodeExporter(const ExportRequest& request, const FunctionBody& function,
                           StoredModel& written, ValueNames& names, Sources& sources)
    : request_(request),
      function_(function),
      graph_(std::const_pointer_cast<Graph>(function.graph)),
      written_(written.graph),
      names_(names),
      sources_(sources),
      writer_(written.graph, names, written.opsets.at("")) {}

Names NodeExporter::ExportAll() {
  for (size_t i = 0; i < function_.arguments.size(); ++i) {
    const Node& argument = *function_.arguments[i].node;
    values_[&argument] = Named(argument, {request_.inputs[i]});
  }
  const std::vector<const Node*> nodes = graph_->nodes();
  for (const Node* node : nodes) {
    const OnnxOrigin* const origin = OriginOf(*node);
    for (size_t i = 0; origin != nullptr && i < node->inputs.size(); ++i)
      weight_names_.emplace(node->inputs[i].node, origin->arguments[i]);
  }
  for (const Node* node : nodes) {
    if (!values_.contains(node)) values_[node] = Export(*node);
  }
  return NamesIn(ValuesOf(function_.results));
}

// Only the nodes of one lowering are exported out of turn, so the recursion is shallow.
const ExportedValue& NodeExporter::ValueOf(Endpoint value) {
  if (!values_.contains(value.node)) values_[value.node] = Export(*value.node);
  return values_[value.node][value.index];
}

NodeExporter::Values NodeExporter::ValuesOf(std::span<const Endpoint> values) {
  Values exported;
  for (const Endpoint value : values) exported.push_back(ValueOf(value));
  return exported;
}

NodeExporter::Values NodeExporter::Export(const Node& node) {
  if (IsVariableHandle(node)) return ExportVariable(node);
  const Values inputs = ValuesOf(node.inputs);
  writer_.set_label(node.name());
  if (const OnnxOrigin* origin = OriginOf(node)) return ExportCall(node, *origin, inputs);
  // ONNX has no way to fail a run.
  if (node.Is(OpRole::kNoOp) || node.op().name == "Assert") return {};
  StatusOr<Values> outputs = CatchExceptions([&]() -> StatusOr<Values> {
    if (node.effects.writes_resources) Refuse("changes state, as layers do in training mode");
    if (Values constants = Fold(node); !constants.empty()) return constants;
    if (std::ranges::any_of(inputs, [&](const auto& input) { return IsForeign(input); }) &&
        !node.Is(OpRole::kIdentity))
      Refuse("of a sequence, a map, or a type that Runnel lacks");
    const Rule* const rule = FindRule(node.op().name);
    if (rule == nullptr) {
      const std::vector<Endpoint> lowered = Lower(node);
      if (lowered.empty()) Refuse("");
      return ValuesOf(lowered);
    }
    if (IsNarrow(node)) return ValuesOf(*WidenWhole(*graph_, node));
    return Named(node, (*rule)(writer_, ExportedNode(node, inputs, writer_)));
  });
  return outputs.ok() ? std::move(*outputs) : Refused(node, inputs, outputs.status().message());
}

// One that is not trained is a constant, so that it is not taken for a weight when it is loaded.
NodeExporter::Values NodeExporter::ExportVariable(const Node& node) {
  const auto& [value, is_trainable] = request_.variables.at(ResourceName(node));
  const auto in_source = weight_names_.find(&node);
  std::string name = ResourceName(node);
  if (in_source == weight_names_.end() && !is_trainable) {
    name = writer_.Constant(value, name);
  } else {
    name = in_source == weight_names_.end() ? names_.Fresh(name) : names_.Keep(in_source->second);
    written_.initializers.push_back(*Encode(name, value));
  }
  return {{name, value.dtype(), value.shape()}};
}

NodeExporter::Values NodeExporter::ExportCall(const Node& node, const OnnxOrigin& origin,
                                              const Values& inputs) {
  Names arguments = NamesIn(inputs);
  const std::vector<NamedValue>& declared = origin.model->graph.inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (inputs[i].dtype == DType::kResource) arguments[i].clear();
    const auto input = std::ranges::find(declared, origin.arguments[i], &NamedValue::name);
    if (input != declared.end() && onnx::IsForeign(input->type) && !IsForeign(inputs[i]) &&
        std::ranges::count(request_.inputs, inputs[i].name) == 0)
      return Refused(node, inputs,
                     absl::StrCat("of a model whose input '", input->name,
                                  "' has a type that Runnel's ops cannot give"));
  }
  return Named(node, sources_.AddCall(origin, arguments));
}

NodeExporter::Values NodeExporter::Fold(const Node& node) {
  std::vector<Tensor> constants;
  for (const Endpoint output : OutputsOf(node)) {
    if (output.info().constant.has_value()) {
      constants.push_back(output.info().constant);
      continue;
    }
    const Output folded = folder_.Fold(eager_, GraphAccess::Wrap(graph_, output));
    if (!GraphAccess::IsEager(folded.operation())) return {};
    constants.push_back(*folded.tensor());
  }
  Values values;
  for (const Tensor& constant : constants) {
    values.push_back(
        {writer_.Constant(constant, node.name()), constant.dtype(), constant.shape(), constant});
  }
  return values;
}

std::vector<Endpoint> NodeExporter::Lower(const Node& node) const {
  const LoweringFunction lowering = FindLowering(node.op().name);
  if (lowering == nullptr) return {};
  if (IsNarrow(node)) return *WidenWhole(*graph_, node);
  internal::ScopeState state = internal::ScopeState::For(
      internal::GraphBuilder::Create(std::make_shared<internal::RootState>(), graph_));
  state.prefix = node.name() + "/";
  std::vector<Endpoint> outputs;
  for (const Output& output :
       lowering(std::move(state).ToScope(), GraphAccess::Wrap(graph_, &node))) {
    if (!output.ok()) throw StatusError(output.status());
    outputs.push_back(GraphAccess::EndpointOf(output));
  }
  return outputs;
}

NodeExporter::Values NodeExporter::Refused(const Node& node, const Values& inputs,
                                           std::string_view reason) {
  const std::string complaint =
      reason.empty() ? node.op().name : absl::StrCat(node.op().name, " (", reason, ")");
  if (node.effects.must_run()) refused_effects_.insert(complaint);
  Names outputs(node.num_outputs());
  for (std::string& output : outputs) output = names_.Fresh(node.name());
  written_.nodes.push_back({complaint, NamesIn(inputs), outputs, {}, kRefusedDomain});
  return Named(node, outputs);
}

bool NodeExporter::IsForeign(const ExportedValue& value) const {
  const ValueType* const type = sources_.TypeOf(value.name);
  return value.dtype == DType::kVariant || (type != nullptr && onnx::IsForeign(*type));
}

}  // namespace runnel::onnx
