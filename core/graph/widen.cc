#include "runnel/core/graph/widen.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/framework/registry.h"
#include "runnel/core/graph/graph_text.h"

namespace runnel {
namespace {

Registry<Widening>& Widenings() {
  static auto* const kWidenings = new Registry<Widening>;
  return *kWidenings;
}

bool IsWidened(const Node& node, Widening how) {
  const Widening* widening = Widenings().Find(node.op().name);
  return widening != nullptr && *widening == how && !IsSmallEnoughToWiden(node);
}

// An attribute that allows any type belongs to values that are only moved.
bool IsNarrowAttr(const Node& node, const AttrDef& attr) {
  if (attr.kind != AttrKind::kType || attr.allowed_types.empty()) return false;
  const DType dtype = node.def->attrs.Get<DType>(attr.name);
  return Wider(dtype) != dtype && !(attr.name == "T" && IsWidened(node, Widening::kInKernel));
}

StatusOr<Endpoint> Cast(Graph& graph, const Node& beside, Endpoint value, DType dtype) {
  if (value.info().dtype == dtype) return value;
  RUNNEL_ASSIGN_OR_RETURN(const OpDef* cast, FindOp("Cast"));
  RUNNEL_ASSIGN_OR_RETURN(const Attrs attrs,
                          cast->CompleteAttrs({{"SrcT", value.info().dtype}, {"DstT", dtype}}));
  RUNNEL_ASSIGN_OR_RETURN(const Node* node,
                          graph.AddNode(std::make_shared<NodeDef>(beside.name() + "/Cast", cast,
                                                                  attrs, beside.def->location),
                                        {value}));
  return Endpoint{node};
}

}  // namespace

DType Wider(DType dtype) {
  if (dtype == DType::kUInt32) return DType::kInt64;
  if (SizeOf(dtype) > 2 || dtype == DType::kBool) return dtype;
  return IsFloating(dtype) ? DType::kFloat : DType::kInt32;
}

WideningRegistration::WideningRegistration(std::string_view op, Widening widening) {
  Widenings().Add(op, widening);
}

std::string PiecewiseParams::ToString() const { return op->name + "{" + SettingsText(*this) + "}"; }

bool IsSmallEnoughToWiden(const Node& node) {
  // A heuristic. Up to this size, the wider copy of a tensor takes at most 8 MiB.
  constexpr int64_t kMostElements = 1 << 20;
  const auto is_small = [](const ValueInfo& value) {
    return value.shape.is_fully_defined() && value.shape.num_elements() <= kMostElements;
  };
  return std::ranges::all_of(node.inputs, is_small, &Endpoint::info) &&
         std::ranges::all_of(node.outputs, is_small);
}

bool IsNarrow(const Node& node) {
  return node.op().Has(OpTrait::kWidened) &&
         std::ranges::any_of(node.op().attrs,
                             [&](const AttrDef& attr) { return IsNarrowAttr(node, attr); });
}

StatusOr<std::vector<Endpoint>> Widen(Graph& graph, const Node& node) {
  RUNNEL_DCHECK(IsNarrow(node));
  if (!IsWidened(node, Widening::kPiecewise)) return WidenWhole(graph, node);
  RUNNEL_ASSIGN_OR_RETURN(const OpDef* op, FindOp("_Piecewise"));
  const auto params = std::make_shared<PiecewiseParams>(*node.def);
  const Attrs attrs = {{"Tin", DTypesOf(node.inputs)}, {"Tout", DTypesOf(OutputsOf(node))}};
  RUNNEL_ASSIGN_OR_RETURN(
      const Node* piecewise,
      graph.AddNode(std::make_shared<NodeDef>(node.name(), op, attrs, node.def->location, params),
                    node.inputs, node.control_inputs));
  return OutputsOf(*piecewise);
}

StatusOr<std::vector<Endpoint>> WidenWhole(Graph& graph, const Node& node) {
  auto def = std::make_shared<NodeDef>(*node.def);
  for (const AttrDef& attr : node.op().attrs) {
    if (!IsNarrowAttr(node, attr)) continue;
    const DType narrow = node.def->attrs.Get<DType>(attr.name);
    def->attrs.Set(attr.name, Wider(narrow));
    if (attr.name == "T") def->attrs.Set(kNarrowTypeAttr, narrow);
  }
  std::vector<Endpoint> inputs;
  for (const ArgDef& arg : node.op().inputs) {
    for (int i = 0; i < arg.Size(def->attrs); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const Endpoint input, Cast(graph, node, node.inputs[inputs.size()],
                                                         arg.TypeAt(def->attrs, i)));
      inputs.push_back(input);
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(const Node* wide, graph.AddNode(def, inputs, node.control_inputs));
  std::vector<Endpoint> outputs = OutputsOf(*wide);
  for (Endpoint& output : outputs) {
    RUNNEL_ASSIGN_OR_RETURN(output, Cast(graph, node, output, node.outputs[output.index].dtype));
  }
  return outputs;
}

}  // namespace runnel
