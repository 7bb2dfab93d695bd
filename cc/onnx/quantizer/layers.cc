#include "runnel/cc/onnx/quantizer/layers.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "runnel/cc/onnx/quantizer/rewrites.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx::quantizer {
namespace {

using models::Activations;
using Kind = Layer::Kind;

constexpr std::string_view kProducts = "Conv Gemm MatMul";

// Below these, rounding the input costs what the products save.
constexpr int64_t kLeastDepth = 16;
constexpr int64_t kLeastOutputs = 8;
constexpr int64_t kLeastMatrix = 1024;
// A table gains only size, so it must be large, or else a good part of the model.
constexpr int64_t kLargeTable = 1 << 20;
constexpr int64_t kLeastPartOfModel = 50;

std::set<std::string> NodesMatching(const StoredGraph& graph, const Names& patterns) {
  const GraphIndex index(graph);
  std::set<std::string> nodes;
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) {
      return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    // A weight may reach its layer through a Transpose, say.
    std::set<std::string_view> weights;
    for (const StoredTensor& tensor : graph.initializers) {
      if (matches(tensor.name)) weights.insert(tensor.name);
    }
    const auto is_weight = [&](const std::string& name) { return weights.contains(name); };
    bool has_match = false;
    for (const StoredNode& node : graph.nodes) {
      if (!matches(node.name) && !matches(node.op) && std::ranges::none_of(node.inputs, is_weight))
        continue;
      has_match = true;
      nodes.insert(node.name);
      if (Is(node, "Cast Identity Reshape Transpose") && is_weight(node.inputs[0]))
        weights.insert(node.outputs[0]);
    }
    if (!has_match)
      throw StatusError(NotFound("no node, op or weight to exclude matches '", pattern, "'"));
  }
  return nodes;
}

bool HasInnerProducts(const StoredNode& node) {
  return std::ranges::any_of(SubgraphsOf(node), [](const StoredGraph* graph) {
    return std::ranges::any_of(graph->nodes, [](const StoredNode& inner) {
      return Is(inner, kProducts) || HasInnerProducts(inner);
    });
  });
}

class LayerFinder {
 public:
  explicit LayerFinder(const Network& network)
      : network_(network), graph_(network.model.graph), index_(graph_) {
    for (const StoredTensor& tensor : graph_.initializers)
      all_weights_ += tensor.shape.num_elements();
  }

  std::optional<Layer> LayerAt(int id) const {
    const StoredNode& node = graph_.nodes[id];
    Layer layer = {.node = id, .last_node = id, .output = node.outputs[0]};
    const StoredTensor* const weights = index_.Constant(InputOf(node, Is(node, "Gather") ? 0 : 1));
    if (Is(node, "Conv Gather Gemm MatMul") && IsMatrix(weights)) {
      layer.weights = *weights;
      layer.reason = Describe(node, layer);
      return layer;
    }
    if (HasInnerProducts(node)) {
      layer.reason = "its layers are in a branch or a loop";
      return layer;
    }
    // Masks and positions are often added or sliced, and are no weights of a layer.
    if (Is(node, "Add Concat Expand Mul Slice Where")) return std::nullopt;
    for (const std::string& name : node.inputs) {
      const StoredTensor* const other = index_.Constant(name);
      if (!IsMatrix(other) || other->shape.num_elements() < kLeastMatrix) continue;
      layer.weights = *other;
      layer.reason = "it has no int8 form";
      return layer;
    }
    return std::nullopt;
  }

 private:
  static bool IsMatrix(const StoredTensor* tensor) {
    using enum ElementType;
    return tensor != nullptr && tensor->shape.rank() >= 2 && tensor->shape.num_elements() > 0 &&
           (tensor->type == kFloat || tensor->type == kFloat16 || tensor->type == kBFloat16 ||
            tensor->type == kDouble);
  }

  // Fills in the layer, and gives the reason to leave it in float, if there is one.
  std::string Describe(const StoredNode& node, Layer& layer) const {
    if (network_.excluded_nodes.contains(node.name)) return "excluded";
    if (layer.weights.type != ElementType::kFloat)
      return absl::StrCat("its weights are ", TraitsOfElement(layer.weights.type)->name);
    layer.input = node.inputs[Is(node, "Gather") ? 1 : 0];
    const bool has_form = Is(node, "Conv")     ? DescribeConv(node, layer)
                          : Is(node, "Gemm")   ? DescribeGemm(node, layer)
                          : Is(node, "MatMul") ? DescribeMatMul(layer)
                                               : DescribeTable(node, layer);
    if (!has_form) return "it has no int8 form";
    if (IsSmall(layer)) return "too small to gain";
    if (!std::isfinite(PeakOf(FloatsOf(layer.weights))) || !std::isfinite(PeakOf(layer.bias)))
      return "its weights are not all finite";
    return "";
  }

  bool IsSmall(const Layer& layer) const {
    const int64_t size = layer.weights.shape.num_elements();
    if (layer.outputs() < kLeastOutputs) return true;
    // A depthwise convolution gains by taking bytes and giving bytes.
    if (layer.kind == Kind::kConv) return layer.groups == 1 && layer.depth() < kLeastDepth;
    if (layer.depth() < kLeastDepth || size < kLeastMatrix) return true;
    return layer.kind == Kind::kTable && size < kLargeTable &&
           size < all_weights_ / kLeastPartOfModel;
  }

  // False unless it is left out, or is a constant that is the same for all rows.
  bool ReadBias(std::string_view name, Layer& layer) const {
    layer.bias.assign(layer.outputs(), 0);
    if (name.empty()) return true;
    const StoredTensor* const bias = index_.FloatConstant(name);
    if (bias == nullptr) return false;
    const int64_t size = bias->shape.num_elements();
    if (size == 1) {
      layer.bias.assign(layer.outputs(), FloatsOf(*bias)[0]);
      return true;
    }
    if (size != layer.outputs() || bias->shape.dim(-1) != size) return false;
    layer.bias = FloatsOf(*bias);
    return true;
  }

  bool DescribeConv(const StoredNode& node, Layer& layer) const {
    layer.kind = Kind::kConv;
    layer.groups = AttributeOr<int64_t>(node, "group", 1);
    return ReadBias(InputOf(node, 2), layer);
  }

  bool DescribeGemm(const StoredNode& node, Layer& layer) const {
    layer.kind = Kind::kGemm;
    layer.has_outputs_last = AttributeOr<int64_t>(node, "transB", 0) == 0;
    layer.gain = AttributeOr(node, "alpha", 1.0F);
    if (AttributeOr<int64_t>(node, "transA", 0) != 0 || !ReadBias(InputOf(node, 2), layer))
      return false;
    for (float& value : layer.bias) value *= AttributeOr(node, "beta", 1.0F);
    return std::isfinite(layer.gain);
  }

  bool DescribeMatMul(Layer& layer) const {
    layer.kind = Kind::kMatMul;
    layer.has_outputs_last = true;
    if (layer.weights.shape.rank() != 2) return false;
    const StoredNode* const add = index_.SoleReader(layer.output);
    const StoredTensor* const bias =
        Is(add, "Add") ? index_.FloatConstant(add->inputs[add->inputs[0] == layer.output])
                       : nullptr;
    if (bias == nullptr || bias->shape != Shape{layer.outputs()}) return ReadBias("", layer);
    layer.last_node = static_cast<int>(add - graph_.nodes.data());
    layer.output = add->outputs[0];
    return ReadBias(bias->name, layer);
  }

  bool DescribeTable(const StoredNode& node, Layer& layer) const {
    layer.kind = Kind::kTable;
    // With any other reader, the model would hold the table twice.
    return layer.weights.shape.rank() == 2 && AttributeOr<int64_t>(node, "axis", 0) == 0 &&
           std::ranges::all_of(index_.Readers(layer.weights.name), [](const StoredNode* reader) {
             return Is(reader, "Gather Gemm MatMul");
           });
  }

  const Network& network_;
  const StoredGraph& graph_;
  const GraphIndex index_;
  int64_t all_weights_ = 0;
};

bool IsStatic(bool is_convolution, Activations activations) {
  return activations == Activations::kStatic ||
         (activations == Activations::kAuto && is_convolution);
}

}  // namespace

Network NetworkOf(StoredModel model, const models::QuantizeOptions& options) {
  InlineFunctions(model);
  std::set<std::string> excluded = NodesMatching(model.graph, options.exclude);
  const bool has_convolutions = std::ranges::any_of(
      model.graph.nodes, [](const StoredNode& node) { return Is(node, "Conv"); });
  // DequantizeLinear has had an axis since 13, and DynamicQuantizeLinear came with 11.
  UpgradeOpset(model, IsStatic(has_convolutions, options.activations) ? 13 : 11);
  FoldWeights(model, options.load.session);
  FoldIntoConvolutions(model.graph, excluded);

  Network network = {.model = std::move(model), .excluded_nodes = std::move(excluded)};
  network.names = NamesBeside(network.model.graph);
  const LayerFinder finder(network);
  for (int id = 0; id < std::ssize(network.model.graph.nodes); ++id) {
    std::optional<Layer> layer = finder.LayerAt(id);
    if (!layer) continue;
    layer->is_static =
        layer->kind != Kind::kTable && IsStatic(layer->kind == Kind::kConv, options.activations);
    layer->weight_bits = options.weight_bits;
    network.layers.push_back(std::move(*layer));
  }
  return network;
}

std::vector<Layer*> Int8LayersOf(Network& network) {
  std::vector<Layer*> layers;
  for (Layer& layer : network.layers) {
    if (layer.reason.empty()) layers.push_back(&layer);
  }
  return layers;
}

}  // namespace runnel::onnx::quantizer
