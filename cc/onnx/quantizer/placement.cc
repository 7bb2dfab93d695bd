#include "runnel/cc/onnx/quantizer/placement.h"

#include <algorithm>
#include <ranges>

namespace runnel::onnx::quantizer {
namespace {

// They are absorbed by the rounding after them.
constexpr std::string_view kClamps = "Clip Relu";
// Their results need a range of their own.
constexpr std::string_view kSums = "Add AveragePool GlobalAveragePool";

// Whether each element of its result is one of its first input's, or zero.
bool OnlyMoves(const StoredNode& node, const GraphIndex& index) {
  if (Is(node, "MaxPool")) return node.outputs.size() == 1;
  if (Is(node, "Resize")) {
    return AttributeOr<std::string>(node, "mode", "nearest") == "nearest" &&
           AttributeOr(node, "extrapolation_value", 0.0F) == 0;
  }
  if (Is(node, "Pad") && !InputOf(node, 2).empty()) {
    const StoredTensor* const fill = index.FloatConstant(node.inputs[2]);
    return fill != nullptr && PeakOf(FloatsOf(*fill)) == 0;
  }
  return Is(node, "DepthToSpace Flatten Pad Reshape Slice Split Squeeze Transpose Unsqueeze");
}

}  // namespace

Placement::Placement(const Network& network, const GraphIndex& index,
                     std::span<Layer* const> layers)
    : index_(index) {
  const std::vector<StoredNode>& nodes = network.model.graph.nodes;
  for (const Layer& layer : network.layers) kept_in_float_.insert(&nodes[layer.node]);
  for (const Layer* layer : layers) {
    kept_in_float_.erase(&nodes[layer->node]);
    if (!layer->is_static) continue;
    from_layers_.insert(layer->output);
    bytes_.insert(layer->source());
    if (layer->smoothing.empty()) takers_.insert(&nodes[layer->node]);
  }
  const auto is_from_layers = [&](const std::string& value) { return IsFromLayers(value); };
  for (const StoredNode& node : nodes) {
    if (network.excluded_nodes.contains(node.name)) kept_in_float_.insert(&node);
    const Names operands = OperandsOf(node);
    if (!operands.empty() && std::ranges::all_of(operands, is_from_layers))
      from_layers_.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const StoredNode& node : std::views::reverse(nodes)) {
    const Names operands = OperandsOf(node);
    if (operands.empty() || !ShouldCarry(node, operands)) continue;
    takers_.insert(&node);
    bytes_.insert(operands.begin(), operands.end());
    if (!Is(node, kSums)) ShareRanges(node, operands);
  }
}

Names Placement::OperandsOf(const StoredNode& node) const {
  if (kept_in_float_.contains(&node)) return {};
  Names operands;
  if (Is(node, "Add Concat")) {
    operands = node.inputs;
  } else if (Is(node, kClamps) || Is(node, kSums) || OnlyMoves(node, index_)) {
    operands = {node.inputs[0]};
  }
  const auto is_constant = [&](const std::string& name) { return index_.Constant(name); };
  return std::ranges::any_of(operands, is_constant) ? Names() : operands;
}

bool Placement::LeadsToBytes(const std::string& value) const {
  const StoredNode* const reader = index_.SoleReader(value);
  return bytes_.contains(value) || (Is(reader, kClamps) && !kept_in_float_.contains(reader) &&
                                    bytes_.contains(reader->outputs[0]));
}

bool Placement::ShouldCarry(const StoredNode& node, const Names& operands) const {
  const std::string& result = node.outputs[0];
  if (Is(node, kClamps)) return false;
  if (Is(node, kSums)) return IsFromLayers(result) && LeadsToBytes(result);
  const auto is_bytes = [&](const std::string& value) { return bytes_.contains(value); };
  if (std::ranges::none_of(node.outputs, is_bytes)) return false;
  if (IsFromLayers(result)) return true;
  // Rounding before the op is the same as after it, and it then moves a quarter of the memory.
  const auto takes = [&](const StoredNode* reader) { return takers_.contains(reader); };
  return node.outputs.size() == 1 && !index_.IsOutput(result) &&
         std::ranges::all_of(index_.Readers(result), takes) &&
         (Is(node, "Concat") || index_.SoleReader(operands[0]) != nullptr);
}

// The range is measured as far downstream as can be, since only what arrives there matters.
void Placement::ShareRanges(const StoredNode& node, const Names& operands) {
  const bool is_concat = Is(node, "Concat");
  for (const std::string& operand : operands) {
    if (node.outputs.size() == 1 && index_.SoleReader(operand) != nullptr) {
      range_sources_[operand] = node.outputs[0];
    } else if (!is_concat) {
      for (const std::string& result : node.outputs) {
        // A concatenation's range must also hold its other parts.
        std::string end = result;
        while (range_sources_.contains(end) && !Is(index_.Producer(end), "Concat"))
          end = range_sources_.at(end);
        if (!Is(index_.Producer(end), "Concat")) range_sources_[end] = operand;
      }
    }
  }
}

bool Placement::ReadsBytes(const StoredNode& node, const std::string& value) const {
  // Otherwise, the layer that gives the value would have to give it in float too.
  return bytes_.contains(value) &&
         (takers_.contains(&node) || (IsFromLayers(value) && !kept_in_float_.contains(&node)));
}

std::string Placement::RangeSourceOf(std::string value) const {
  while (range_sources_.contains(value)) value = range_sources_.at(value);
  return value;
}

}  // namespace runnel::onnx::quantizer
