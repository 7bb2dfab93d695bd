// Folds what scales and shifts a convolution's channels into its filter and its bias.

#include <algorithm>
#include <cmath>
#include <optional>

#include "runnel/cc/onnx/quantizer/rewrites.h"

namespace runnel::onnx::quantizer {
namespace {

// gain * x + shift, for each channel.
struct Affine {
  std::vector<float> gains;
  std::vector<float> shifts;
};

// Where a value has the convolution's channels.
struct Channels {
  int64_t count;
  int rank;
  int axis = 1;
};

// Empty unless it is a constant that varies only along the channels.
std::vector<float> ByChannel(const StoredTensor* constant, const Channels& channels) {
  if (constant == nullptr || constant->shape.rank() > channels.rank) return {};
  const int64_t size = constant->shape.num_elements();
  if (size == 1) return std::vector<float>(channels.count, FloatsOf(*constant)[0]);
  if (size != channels.count || constant->shape.dim(channels.axis - channels.rank) != size)
    return {};
  return FloatsOf(*constant);
}

std::optional<Affine> OfBatchNorm(const GraphIndex& index, const StoredNode& node,
                                  const Channels& channels) {
  if (channels.axis != 1 || node.outputs.size() > 1 ||
      AttributeOr<int64_t>(node, "training_mode", 0) != 0)
    return std::nullopt;
  // The scale, the bias, the mean and the variance.
  std::vector<float> operands[4];
  for (int i = 0; i < 4; ++i) {
    operands[i] = ByChannel(index.FloatConstant(InputOf(node, i + 1)), {channels.count, 1, 0});
    if (operands[i].empty()) return std::nullopt;
  }
  Affine affine = {operands[0], operands[1]};
  for (int64_t c = 0; c < channels.count; ++c) {
    affine.gains[c] /= std::sqrt(operands[3][c] + AttributeOr(node, "epsilon", 1e-5F));
    affine.shifts[c] -= affine.gains[c] * operands[2][c];
  }
  return affine;
}

std::optional<Affine> AffineOf(const GraphIndex& index, const StoredNode& node,
                               const std::string& x, const Channels& channels) {
  const bool is_first = InputOf(node, 0) == x;
  if (Is(node, "BatchNormalization") && is_first) return OfBatchNorm(index, node, channels);
  if (!Is(node, is_first ? "Add Sub Mul Div" : "Add Mul")) return std::nullopt;
  std::vector<float> operand =
      ByChannel(index.FloatConstant(node.inputs[is_first ? 1 : 0]), channels);
  if (operand.empty()) return std::nullopt;
  for (float& value : operand)
    value = node.op == "Sub" ? -value : node.op == "Div" ? 1 / value : value;
  if (Is(node, "Add Sub")) return Affine{std::vector<float>(channels.count, 1), operand};
  return Affine{operand, std::vector<float>(channels.count)};
}

bool IsFinite(const Affine& affine) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  return std::ranges::all_of(affine.gains, is_finite) &&
         std::ranges::all_of(affine.shifts, is_finite);
}

struct Fold {
  const StoredNode* convolution;
  Affine affine;
  // Each with the value that it works on.
  std::vector<std::pair<const StoredNode*, std::string>> absorbed = {};
};

// It looks through transposes, between which an export from TensorFlow puts each convolution.
Fold FoldAfter(const GraphIndex& index, const StoredNode& convolution, const Shape& filter,
               const std::set<std::string>& excluded_nodes) {
  Channels channels = {filter.dim(0), filter.rank()};
  Fold fold = {&convolution,
               {std::vector<float>(channels.count, 1), std::vector<float>(channels.count)}};
  for (const StoredNode* last = &convolution;;) {
    const std::string& x = last->outputs[0];
    last = index.SoleReader(x);
    if (last == nullptr || excluded_nodes.contains(last->name)) return fold;
    if (const Integers order = AttributeOr<Integers>(*last, "perm", {});
        Is(*last, "Transpose") && std::ranges::count(order, channels.axis) == 1) {
      channels.axis = static_cast<int>(std::ranges::find(order, channels.axis) - order.begin());
      continue;
    }
    const std::optional<Affine> next = AffineOf(index, *last, x, channels);
    if (!next || !IsFinite(*next)) return fold;
    for (int64_t c = 0; c < channels.count; ++c) {
      fold.affine.gains[c] *= next->gains[c];
      fold.affine.shifts[c] = fold.affine.shifts[c] * next->gains[c] + next->shifts[c];
    }
    fold.absorbed.emplace_back(last, x);
  }
}

}  // namespace

void RescaleConvolution(StoredGraph& graph, ValueNames& names, StoredNode& convolution,
                        std::span<const float> input_gains, std::span<const float> gains,
                        std::span<const float> shifts) {
  const auto stored = [&](const std::string& name) {
    return *std::ranges::find(graph.initializers, name, &StoredTensor::name);
  };
  const StoredTensor filter = stored(convolution.inputs[1]);
  const int64_t outputs = filter.shape.dim(0), channels = filter.shape.dim(1);
  const int64_t taps = filter.shape.num_elements() / (outputs * channels);
  const int64_t group_outputs = outputs / AttributeOr<int64_t>(convolution, "group", 1);
  convolution.inputs.resize(3);
  std::vector<float> weights = FloatsOf(filter);
  std::vector<float> bias = convolution.inputs[2].empty() ? std::vector<float>(outputs)
                                                          : FloatsOf(stored(convolution.inputs[2]));
  for (int64_t n = 0; n < outputs; ++n) {
    const float gain = gains.empty() ? 1 : gains[n];
    bias[n] = bias[n] * gain + (shifts.empty() ? 0 : shifts[n]);
    for (int64_t c = 0; c < channels; ++c) {
      const float both =
          input_gains.empty() ? gain : gain * input_gains[n / group_outputs * channels + c];
      for (float& weight : std::span(weights).subspan((n * channels + c) * taps, taps))
        weight *= both;
    }
  }
  const auto add = [&](const char* suffix, const Tensor& value) {
    return graph.initializers.emplace_back(*Encode(names.Fresh(filter.name + suffix), value)).name;
  };
  convolution.inputs[1] = add("/rescaled", FloatTensor(filter.shape, weights));
  convolution.inputs[2] = add("/bias", FloatTensor({outputs}, bias));
}

void FoldIntoConvolutions(StoredGraph& graph, const std::set<std::string>& excluded_nodes) {
  std::vector<Fold> folds;
  const GraphIndex index(graph);
  for (const StoredNode& node : graph.nodes) {
    if (!Is(node, "Conv") || excluded_nodes.contains(node.name)) continue;
    const StoredTensor* const filter = index.FloatConstant(node.inputs[1]);
    if (filter == nullptr || filter->shape.num_elements() == 0) continue;
    if (!InputOf(node, 2).empty() && index.FloatConstant(node.inputs[2]) == nullptr) continue;
    folds.push_back(FoldAfter(index, node, filter->shape, excluded_nodes));
  }
  ValueNames names = NamesBeside(graph);
  const auto edited = [&](const StoredNode* node) -> StoredNode& {
    return graph.nodes[node - graph.nodes.data()];
  };
  for (const Fold& fold : folds) {
    if (fold.absorbed.empty()) continue;
    RescaleConvolution(graph, names, edited(fold.convolution), {}, fold.affine.gains,
                       fold.affine.shifts);
    for (const auto& [node, x] : fold.absorbed) edited(node) = {"Identity", {x}, node->outputs};
  }
  SkipIdentities(graph);
}

}  // namespace runnel::onnx::quantizer
