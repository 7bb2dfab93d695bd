#include "runnel/core/io/graph_def/tensorflow_form.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/io/graph_def/dialect.h"

namespace runnel {
namespace {

// Runnel's own ops that are written as ops of TensorFlow's with the same outputs.
constexpr std::pair<std::string_view, std::string_view> kStandIns[] = {
    {kCustomGradientOp, "IdentityN"},
    {"_UnsafeReadVariable", "ReadVariableOp"},
};

bool HasCustomGradient(const Node& node) { return node.op().name == kCustomGradientOp; }

// It is exported with its entries, not with TensorFlow's buckets, and so as an ordinary table.
bool IsDenseTable(const Node& node) { return node.op().name == "_DenseHashTable"; }
bool HasScalarValues(const Node& table) { return table.outputs[0].handle.shape.rank() == 0; }

Attrs OrdinaryTableAttrs(const Node& table) {
  Attrs attrs;
  for (const auto& [name, value] : table.def->attrs) {
    if (value.kind() != AttrKind::kTensor && !(name == "value_shape" && HasScalarValues(table)))
      attrs.Set(name, value);
  }
  return attrs;
}

bool IsTensorFlowsOp(const std::string& op) {
  return !op.starts_with('_') && !op.starts_with("Runnel");
}

bool HasOnlyTensorFlowsOps(const FunctionBody& function) {
  return std::ranges::all_of(function.graph->nodes(), [](const Node* node) {
    return (node->is_argument() || IsTensorFlowsOp(OpForTensorFlow(*node))) &&
           std::ranges::all_of(FunctionsIn(node->def->attrs), [](const FunctionPtr& inner) {
             return HasOnlyTensorFlowsOps(*inner);
           });
  });
}

// TensorFlow refuses to differentiate it, since it knows no gradient of that name. So does Runnel,
// if the function had to be left out for TensorFlow to load the file.
Attrs CustomGradientAttrs(const Node& node) {
  Attrs attrs = {{"T", DTypesOf(node.inputs)}};
  attrs.Set(kGradientNameAttr, "RunnelCustomGradient");
  if (!HasOnlyTensorFlowsOps(*node.def->attrs.Get<FunctionPtr>("backward"))) return attrs;
  for (const auto& [name, value] : node.def->attrs) {
    if (name != "T") attrs.Set(absl::StrCat(kGradientAttrPrefix, name), value);
  }
  return attrs;
}

}  // namespace

std::string OpForTensorFlow(const Node& node) {
  if (IsDenseTable(node))
    return HasScalarValues(node) ? "MutableHashTableV2" : "MutableHashTableOfTensorsV2";
  for (const auto& [own, stand_in] : kStandIns) {
    if (node.op().name == own) return std::string(stand_in);
  }
  return node.op().name;
}

Attrs AttrsForTensorFlow(const Node& node) {
  if (HasCustomGradient(node)) return CustomGradientAttrs(node);
  Attrs attrs = IsDenseTable(node) ? OrdinaryTableAttrs(node) : node.def->attrs;
  if (NamesResource(node)) {
    attrs.Set("shared_name", ResourceName(node));
    // The containers that are Runnel's own have names that TensorFlow refuses.
    if (attrs.Get<std::string>("container").starts_with('_')) attrs.Set("container", "");
  }
  if (node.effects.calls_functions && !node.op().Has(OpTrait::kCall)) {
    // Without these, TensorFlow takes the values of a loop to keep their shapes.
    std::vector<Shape> shapes(node.outputs.size());
    std::ranges::transform(node.outputs, shapes.begin(), &ValueInfo::shape);
    attrs.Set("output_shapes", shapes);
  }
  return attrs;
}

std::set<std::string> EffectEdges::Add(const Node& node, const std::string& name) {
  std::set<std::string> awaited;
  if (!node.effects.uses_resources && !node.effects.acts_outside) return awaited;
  if (!last_write_.empty()) awaited.insert(last_write_);
  if (node.effects.must_run()) {
    awaited.merge(std::exchange(reads_since_, {}));
    last_write_ = name;
  } else {
    reads_since_.insert(name);
  }
  return awaited;
}

}  // namespace runnel
