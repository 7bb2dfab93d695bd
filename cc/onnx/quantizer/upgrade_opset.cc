// Respells the ops that changed between opsets 7 and 13. Most had attributes that became inputs.

#include <algorithm>
#include <optional>

#include "runnel/cc/onnx/import.h"
#include "runnel/cc/onnx/quantizer/rewrites.h"
#include "runnel/core/base/errors.h"

namespace runnel::onnx::quantizer {
namespace {

constexpr std::string_view kSoftmaxes = "Softmax LogSoftmax Hardmax";

struct MovedList {
  const char* ops;
  int64_t opset;
  const char* attribute;
};

// In the order of the inputs that they became.
constexpr MovedList kMovedLists[] = {
    {"Slice", 10, "starts"}, {"Slice", 10, "ends"},  {"Slice", 10, "axes"},
    {"Pad", 11, "pads"},     {"Split", 13, "split"}, {"ReduceSum Squeeze Unsqueeze", 13, "axes"},
};

class Upgrader {
 public:
  // `known` has some values of the graph as Runnel imports them, for their types and ranks.
  Upgrader(const StoredGraph& old, int64_t from, int64_t to, ValueNames& names,
           const std::map<std::string, Output>& known)
      : old_(old), index_(old), from_(from), to_(to), names_(names), known_(known) {}

  StoredGraph Run() && {
    graph_.nodes.clear();
    for (StoredNode node : old_.nodes) {
      for (auto& [name, attribute] : node.attributes) {
        if (auto* inner = std::get_if<std::shared_ptr<const StoredGraph>>(&attribute)) {
          *inner =
              std::make_shared<const StoredGraph>(Upgrader(**inner, from_, to_, names_, {}).Run());
        }
      }
      writer_.set_label(node.name.empty() ? node.op : node.name);
      Upgrade(node);
      graph_.nodes.push_back(std::move(node));
    }
    return std::move(graph_);
  }

 private:
  bool Changed(const StoredNode& node, std::string_view ops, int64_t opset) const {
    return from_ < opset && opset <= to_ && Is(node, ops);
  }

  [[noreturn]] void Fail(const StoredNode& node) const {
    throw StatusError(Unimplemented("int8 needs opset ", to_, ", to which node '", node.name, "' (",
                                    node.op, ") cannot be brought from opset ", from_));
  }

  template <typename T>
  std::optional<T> Take(StoredNode& node, const std::string& name) const {
    const auto entry = node.attributes.extract(name);
    if (entry.empty()) return std::nullopt;
    if (!std::holds_alternative<T>(entry.mapped())) Fail(node);
    return std::get<T>(entry.mapped());
  }

  void Upgrade(StoredNode& node) {
    for (const auto& [ops, opset, attribute] : kMovedLists) {
      if (!Changed(node, ops, opset)) continue;
      const std::optional<Integers> list = Take<Integers>(node, attribute);
      if (list && !list->empty()) node.inputs.push_back(writer_.Vector(*list));
    }
    if (Changed(node, "Scan", 9)) Fail(node);
    if (Changed(node, "BatchNormalization", 9) && Take<int64_t>(node, "spatial") == 0) Fail(node);
    if (Changed(node, "TopK", 10))
      node.inputs.push_back(writer_.Vector({Take<int64_t>(node, "k").value_or(0)}));
    // Its mask, which is of use only in training, has another type.
    if (Changed(node, "Dropout", 10)) node.outputs.resize(1);
    if (Changed(node, "Dropout", 12)) node.attributes.erase("ratio");
    if (Changed(node, "Scatter", 11)) node.op = "ScatterElements";
    if (Changed(node, "Pad", 11)) MoveNumbers(node, {"value"});
    if (Changed(node, "Clip", 11)) MoveNumbers(node, {"min", "max"});
    if (Changed(node, "Upsample Resize", 11)) UpgradeResize(node);
    if (Changed(node, kSoftmaxes, 13)) UpgradeSoftmax(node);
  }

  void MoveNumbers(StoredNode& node, const Names& attributes) {
    const auto input = known_.find(node.inputs[0]);
    const DType dtype = input == known_.end() ? DType::kFloat : input->second.dtype();
    for (const std::string& name : attributes) {
      const std::optional<float> number = Take<float>(node, name);
      node.inputs.push_back(number ? writer_.Scalar(*number, dtype) : "");
    }
  }

  void UpgradeResize(StoredNode& node) {
    std::vector<float> scales =
        Take<std::vector<float>>(node, "scales").value_or(std::vector<float>());
    if (!scales.empty())
      node.inputs.push_back(writer_.Constant(FloatTensor({std::ssize(scales)}, scales)));
    if (const StoredTensor* given = index_.FloatConstant(node.inputs[1])) scales = FloatsOf(*given);
    const bool is_nearest = Take<std::string>(node, "mode").value_or("nearest") == "nearest";
    // The old op rounds up along the axes that it shrinks.
    const bool shrinks = std::ranges::any_of(scales, [](float scale) { return scale < 1; });
    if (is_nearest && shrinks && std::ranges::max(scales) > 1) Fail(node);
    node.op = "Resize";
    node.inputs.insert(node.inputs.begin() + 1, writer_.Constant(FloatTensor({0}, {})));
    node.attributes = {{"mode", is_nearest ? "nearest" : "linear"},
                       {"coordinate_transformation_mode", "asymmetric"},
                       {"nearest_mode", shrinks ? "ceil" : "floor"}};
  }

  // The old op works on all the axes from its own on.
  void UpgradeSoftmax(StoredNode& node) {
    const int64_t axis = Take<int64_t>(node, "axis").value_or(1);
    const std::string x = node.inputs[0];
    if (axis == -1 || (known_.contains(x) && known_.at(x).shape().rank() == axis + 1 && axis >= 0))
      return;
    const std::string rows = writer_.Add(node.op, {writer_.Add("Flatten", {x}, {{"axis", axis}})});
    node.op = "Reshape";
    node.inputs = {rows, writer_.Add("Shape", {x})};
  }

  const StoredGraph& old_;
  const GraphIndex index_;
  const int64_t from_;
  const int64_t to_;
  ValueNames& names_;
  const std::map<std::string, Output>& known_;
  StoredGraph graph_ = old_;
  GraphWriter writer_{graph_, names_, to_};
};

}  // namespace

void UpgradeOpset(StoredModel& model, int64_t opset) {
  // A model of other domains' ops alone has no standard one.
  const int64_t from = model.opsets.emplace("", opset).first->second;
  constexpr int64_t kIrVersionOfOpset13 = 7;
  model.ir_version = std::max(model.ir_version, kIrVersionOfOpset13);
  if (from >= opset) return;
  if (from < 7) throw StatusError(Unimplemented("its opset is ", from, "; 7 or later is needed"));
  Selection selection;
  for (const StoredNode& node : model.graph.nodes) {
    if (Is(node, kSoftmaxes) || Is(node, "Clip Pad")) selection.outputs.push_back(node.inputs[0]);
  }
  const ImportedModel imported = *ImportModel(Scope::NewRootScope(), model, selection);
  ValueNames names = NamesBeside(model.graph);
  model.graph = Upgrader(model.graph, from, opset, names, imported.outputs).Run();
  model.opsets[""] = opset;
  for (StoredFunction& function : model.functions) {
    int64_t& own = function.opsets.emplace("", from).first->second;
    names = NamesBeside(function.graph);
    function.graph = Upgrader(function.graph, own, opset, names, {}).Run();
    own = std::max(own, opset);
  }
  Tidy(model.graph);
}

}  // namespace runnel::onnx::quantizer
