#include "runnel/core/graph/graph_text.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/core/framework/fused_op_params.h"
#include "runnel/core/framework/tensor_text.h"
#include "runnel/core/graph/prune.h"

namespace runnel {
namespace {

std::string Text(bool flag) { return flag ? "true" : "false"; }
std::string Text(int64_t number) { return absl::StrCat(number); }
std::string Text(float number) { return absl::StrFormat("%.9g", number); }
std::string Text(const std::string& text) { return absl::StrCat("'", absl::CEscape(text), "'"); }
std::string Text(DType dtype) { return absl::StrCat(dtype); }
std::string Text(const Shape& shape) { return shape.ToString(); }
std::string Text(const Tensor& tensor) { return absl::StrFormat("tensor@%p", &tensor); }
std::string Text(const FunctionPtr& function) {
  return absl::StrFormat("function@%p", function.get());
}

template <typename T>
std::string Text(const std::vector<T>& items) {
  return absl::StrCat(
      "[", absl::StrJoin(items, ",", [](std::string* out, const T& item) { *out += Text(item); }),
      "]");
}

template <typename... Ts>
std::string TextAsOneOf(const AttrValue& value) {
  return ((value.As<Ts>() != nullptr ? Text(*value.As<Ts>()) : "") + ...);
}

std::string ValueText(const AttrValue& value) {
  return TextAsOneOf<bool, int64_t, float, std::string, DType, Shape, Tensor, FunctionPtr,
                     std::vector<int64_t>, std::vector<float>, std::vector<std::string>,
                     std::vector<DType>, std::vector<Shape>, std::vector<FunctionPtr>>(value);
}

// Names need not be unique once passes have run, so nodes go by their numbers.
void AppendValue(std::string* out, Endpoint value) {
  absl::StrAppend(out, "%", value.node->id);
  if (value.index > 0) absl::StrAppend(out, ":", value.index);
}

void AppendNode(std::string* out, const Node* node) { AppendValue(out, {node}); }

std::string TypesText(const Node& node) {
  return absl::StrJoin(node.outputs, ", ", [](std::string* out, const ValueInfo& output) {
    absl::StrAppend(out, output.dtype, output.shape);
  });
}

std::string DetailsText(const Node& node) {
  constexpr int64_t kMostShown = 8;
  if (!node.is_constant()) return SettingsText(*node.def);
  const Tensor& value = node.outputs[0].constant;
  return value.num_elements() <= kMostShown ? TensorText(value, kMostShown) : "...";
}

// Graphviz reads these escapes as C does, or shows them as they are.
std::string Escaped(std::string_view text) { return absl::CEscape(text); }

std::vector<const Node*> ArgumentsAndLiveNodes(const FunctionBody& function) {
  std::vector<const Node*> nodes = LiveNodes(function);
  for (const Endpoint argument : function.arguments) nodes.push_back(argument.node);
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  return nodes;
}

}  // namespace

std::string SettingsText(const NodeDef& node) {
  if (node.params != nullptr) return node.params->ToString();
  return absl::StrJoin(node.attrs, ", ", [](std::string* out, const Attrs::Entry& attr) {
    absl::StrAppend(out, attr.first, "=", ValueText(attr.second));
  });
}

std::string FunctionText(const FunctionBody& function) {
  std::string text =
      absl::StrCat("arguments ", absl::StrJoin(function.arguments, ", ", AppendValue), "\n");
  for (const Node* node : ArgumentsAndLiveNodes(function)) {
    absl::StrAppend(&text, "%", node->id, " = ", node->op().name, "(",
                    absl::StrJoin(node->inputs, ", ", AppendValue), ")");
    if (!node->control_inputs.empty())
      absl::StrAppend(&text, " after ", absl::StrJoin(node->control_inputs, ", ", AppendNode));
    absl::StrAppend(&text, " -> ", TypesText(*node), " {", DetailsText(*node), "} # ",
                    Escaped(node->name()), "\n");
  }
  return absl::StrCat(text, "results ", absl::StrJoin(function.results, ", ", AppendValue),
                      "\ntargets ", absl::StrJoin(function.targets, ", ", AppendNode), "\n");
}

std::string FunctionDot(const FunctionBody& function, std::string_view title) {
  std::string text =
      absl::StrCat("digraph {\n  label=\"", Escaped(title), "\";\n  node [shape=box];\n");
  for (const Node* node : ArgumentsAndLiveNodes(function)) {
    const FusedOpParams* params = node->def->params.get();
    absl::StrAppend(&text, "  ", node->id, " [label=\"", Escaped(node->name()), "\\n",
                    node->op().name,
                    params != nullptr ? " " + absl::StrJoin(params->parts, "+") : "", "\\n",
                    TypesText(*node), "\"];\n");
    for (const Endpoint input : node->inputs)
      absl::StrAppend(&text, "  ", input.node->id, " -> ", node->id, ";\n");
    for (const Node* control : node->control_inputs)
      absl::StrAppend(&text, "  ", control->id, " -> ", node->id, " [style=dashed];\n");
  }
  return text + "}\n";
}

}  // namespace runnel
