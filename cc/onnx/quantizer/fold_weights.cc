// Makes constants of a model's weights, however they are spelled.

#include <algorithm>

#include "runnel/cc/onnx/export/renamer.h"
#include "runnel/cc/onnx/quantizer/rewrites.h"
#include "runnel/cc/onnx/quantizer/runner.h"

namespace runnel::onnx::quantizer {
namespace {

// None draws random numbers, or is a way to spell a large tensor in few bytes.
constexpr std::string_view kFoldedOps =
    "Add Cast CastLike Concat Constant Div Flatten Gather Identity Mul Neg Pow Reciprocal ReduceL2 "
    "ReduceSum Reshape Slice Split Sqrt Squeeze Sub Transpose Unsqueeze";
// Those whose constants the quantizer looks at.
constexpr std::string_view kReaders =
    "Add BatchNormalization Clip Conv Div Gather Gemm MatMul Mul Sub";

Names ComputedWeights(const StoredGraph& graph) {
  const GraphIndex index(graph);
  std::set<std::string_view> computed;
  std::set<std::string> weights;
  const auto is_constant = [&](const std::string& name) {
    return name.empty() || index.Constant(name) != nullptr || computed.contains(name);
  };
  for (const StoredNode& node : graph.nodes) {
    if (Is(node, kFoldedOps) && std::ranges::all_of(node.inputs, is_constant)) {
      computed.insert(node.outputs.begin(), node.outputs.end());
    } else if (Is(node, kReaders)) {
      for (const std::string& name : node.inputs) {
        if (!name.empty() && computed.contains(name) && !index.IsOutput(name)) weights.insert(name);
      }
    }
  }
  return {weights.begin(), weights.end()};
}

}  // namespace

void FreezeWeights(StoredModel& model) {
  constexpr int64_t kLargestSetting = 1023;
  StoredGraph& graph = model.graph;
  std::map<std::string_view, int64_t> sizes;
  for (const StoredTensor& tensor : graph.initializers)
    sizes[tensor.name] = tensor.shape.num_elements();
  const auto has_value = [&](const NamedValue& input) { return sizes.contains(input.name); };
  const bool lists_all = std::ranges::count_if(graph.inputs, has_value) == std::ssize(sizes);
  std::erase_if(graph.inputs, [&](const NamedValue& input) {
    return has_value(input) && (lists_all || sizes.at(input.name) > kLargestSetting);
  });
}

void SkipIdentities(StoredGraph& graph) {
  const GraphIndex index(graph);
  Renamer renamer;
  std::vector<StoredNode> nodes;
  for (const StoredNode& node : graph.nodes) {
    if (Is(node, "Identity") && !index.IsOutput(node.outputs[0])) {
      renamer.values[node.outputs[0]] = renamer(node.inputs[0]);
    } else {
      nodes.push_back(renamer(node));
    }
  }
  graph.nodes = std::move(nodes);
  Tidy(graph);
}

void FoldWeights(StoredModel& model, const SessionOptions& options) {
  StoredGraph& graph = model.graph;
  // PyTorch writes a weight that two layers share as an Identity.
  SkipIdentities(graph);
  if (const Names weights = ComputedWeights(graph); !weights.empty()) {
    StoredModel constants = model;
    constants.graph.inputs.clear();
    const std::vector<Tensor> values = Runner(constants, weights, options).Run({});
    ValueNames names = NamesBeside(graph);
    Renamer displaced;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (values[i].dtype() != DType::kFloat) continue;
      graph.initializers.push_back(*Encode(weights[i], values[i]));
      displaced.values[weights[i]] = names.Fresh(weights[i]);
    }
    for (StoredNode& node : graph.nodes) {
      for (std::string& name : node.outputs) name = displaced(name);
    }
  }
  Tidy(graph);
}

}  // namespace runnel::onnx::quantizer
