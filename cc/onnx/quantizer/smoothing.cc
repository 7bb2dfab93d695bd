#include "runnel/cc/onnx/quantizer/smoothing.h"

#include <algorithm>

#include "runnel/cc/onnx/quantizer/layers.h"
#include "runnel/cc/onnx/quantizer/rewrites.h"
#include "runnel/cc/onnx/quantizer/weights.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx::quantizer {
namespace {

using Kind = Layer::Kind;

// The share of the noise that may remain, for the smoothing to be worth a multiplication or
// worth the risk that the samples mislead.
constexpr double kMostMatMulNoise = 0.7;
constexpr double kMostConvolutionNoise = 0.9;

// Scaling a channel of their inputs by a positive number scales that of their output alike.
constexpr std::string_view kHomogeneousOps =
    "Add AveragePool GlobalAveragePool Identity LeakyRelu MaxPool Relu";

// Sets of values.
class Partition {
 public:
  void Join(std::string_view a, std::string_view b) {
    const std::string_view first = Find(a), second = Find(b);
    if (first != second) parents_[second] = first;
  }

  std::string_view Find(std::string_view name) const {
    while (parents_.contains(name)) name = parents_.at(name);
    return name;
  }

 private:
  std::map<std::string_view, std::string_view> parents_;
};

// Layers that must agree on the divisors.
struct Group {
  std::vector<Layer*> readers = {};
  // The convolutions that give the channels. Matmuls need none.
  std::vector<Layer*> writers = {};
  std::vector<float> divisors = {};
};

// Those that share an input round it once, and those that share weights store them once.
std::vector<Group> MatMulGroups(const std::vector<Layer*>& layers) {
  Partition partition;
  for (const Layer* layer : layers) {
    if (layer->is_matmul()) partition.Join(layer->input, layer->weights.name);
  }
  // A matrix that is also read transposed joins inputs of two widths.
  std::map<std::string_view, Group> by_root;
  for (Layer* layer : layers) {
    if (layer->is_matmul()) by_root[partition.Find(layer->input)].readers.push_back(layer);
  }
  std::vector<Group> groups;
  for (auto& [root, group] : by_root) {
    const auto width = [](const Layer* layer) { return layer->channels(); };
    if (std::ranges::count(group.readers, width(group.readers[0]), width) ==
        std::ssize(group.readers))
      groups.push_back(std::move(group));
  }
  return groups;
}

// The values of a group are given and read only by convolutions and homogeneous ops.
std::vector<Group> ConvolutionGroups(const StoredGraph& graph, const std::vector<Layer*>& layers) {
  const GraphIndex index(graph);
  std::map<const StoredNode*, Layer*> convolutions;
  for (Layer* layer : layers) {
    if (layer->kind == Kind::kConv && index.SoleReader(layer->weights.name) != nullptr)
      convolutions[&graph.nodes[layer->node]] = layer;
  }
  Partition partition;
  std::vector<std::string_view> fixed;
  for (const auto* ends : {&graph.inputs, &graph.outputs}) {
    for (const NamedValue& value : *ends) fixed.emplace_back(value.name);
  }
  for (const StoredTensor& tensor : graph.initializers) fixed.emplace_back(tensor.name);
  for (const StoredNode& node : graph.nodes) {
    if (Is(node, kHomogeneousOps)) {
      for (const std::string& name : node.inputs) partition.Join(name, node.outputs[0]);
    } else if (!convolutions.contains(&node)) {
      std::ranges::copy(ValuesReadBy(node), std::back_inserter(fixed));
      fixed.insert(fixed.end(), node.outputs.begin(), node.outputs.end());
    }
  }
  std::map<std::string_view, Group> by_root;
  for (const auto& [node, layer] : convolutions) {
    by_root[partition.Find(layer->input)].readers.push_back(layer);
    by_root[partition.Find(layer->output)].writers.push_back(layer);
  }
  for (const std::string_view name : fixed) by_root.erase(partition.Find(name));
  std::vector<Group> groups;
  for (auto& [root, group] : by_root) {
    // An Add may broadcast.
    const auto layout = [](const Layer* layer) {
      return std::pair(layer->outputs(), layer->weights.shape.rank());
    };
    if (!group.readers.empty() && std::ranges::count(group.writers, layout(group.writers[0]),
                                                     layout) == std::ssize(group.writers))
      groups.push_back(std::move(group));
  }
  return groups;
}

void ApplyToMatMuls(const Group& group, Network& network) {
  std::map<std::string, std::string> smoothed;
  for (Layer* layer : group.readers) {
    if (!smoothed.contains(layer->input))
      smoothed[layer->input] = network.names.Fresh(layer->input + "/smoothed");
    layer->smoothed_input = smoothed[layer->input];
    layer->smoothing = group.divisors;
  }
}

void ApplyToConvolutions(const std::vector<Group>& groups, Network& network) {
  struct Gains {
    std::vector<float> inputs;
    std::vector<float> outputs;
  };
  std::map<Layer*, Gains> by_layer;
  for (const Group& group : groups) {
    if (group.writers.empty()) continue;
    for (Layer* layer : group.readers) by_layer[layer].inputs = group.divisors;
    for (Layer* layer : group.writers) {
      for (const float divisor : group.divisors) by_layer[layer].outputs.push_back(1 / divisor);
    }
  }
  StoredGraph& graph = network.model.graph;
  for (const auto& [layer, gains] : by_layer) {
    const std::string old_filter = layer->weights.name;
    RescaleConvolution(graph, network.names, graph.nodes[layer->node], gains.inputs, gains.outputs,
                       {});
    layer->weights = graph.initializers.end()[-2];
    layer->bias = FloatsOf(graph.initializers.back());
    std::erase_if(graph.initializers,
                  [&](const StoredTensor& tensor) { return tensor.name == old_filter; });
  }
}

}  // namespace

void Smooth(Network& network, ThreadShare& threads) {
  const std::vector<Layer*> layers = Int8LayersOf(network);
  std::vector<Group> groups = MatMulGroups(layers);
  std::ranges::move(ConvolutionGroups(network.model.graph, layers), std::back_inserter(groups));
  threads.Run(static_cast<int>(groups.size()), [&](int i) {
    groups[i].divisors = ChooseSmoothing(
        groups[i].readers, groups[i].writers.empty() ? kMostMatMulNoise : kMostConvolutionNoise);
  });
  std::erase_if(groups, [](const Group& group) { return group.divisors.empty(); });
  for (const Group& group : groups) {
    for (Layer* layer : group.readers) layer->statistics.Divide(group.divisors);
    if (group.writers.empty()) ApplyToMatMuls(group, network);
  }
  ApplyToConvolutions(groups, network);
}

}  // namespace runnel::onnx::quantizer
