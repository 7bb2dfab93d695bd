#include "runnel/cc/onnx/quantizer/emitter.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc/onnx/quantizer/placement.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx::quantizer {
namespace {

using Kind = Layer::Kind;

class Emitter {
 public:
  // The layers that are `placed` take the place of their nodes. Others can be added beside theirs.
  Emitter(const Network& network, std::span<Layer* const> placed)
      : network_(network), placement_(network, index_, placed) {
    const std::vector<StoredNode>& nodes = network.model.graph.nodes;
    std::vector<const Layer*> layers(nodes.size());
    for (const Layer* layer : placed) layers[layer->node] = layers[layer->last_node] = layer;
    model_.graph.nodes.clear();
    for (int id = 0; id < std::ssize(nodes); ++id) {
      if (layers[id] == nullptr) {
        StoredNode node = nodes[id];
        for (std::string& input : node.inputs) input = Read(nodes[id], input);
        model_.graph.nodes.push_back(std::move(node));
      } else if (id == layers[id]->last_node) {
        AddLayer(*layers[id]);
        model_.graph.nodes.back().outputs = {layers[id]->output};
      }
    }
  }

  // Its last node gives the result.
  std::string AddLayer(const Layer& layer) {
    const StoredNode& node = network_.model.graph.nodes[layer.node];
    if (layer.kind == Kind::kTable) return AddTable(layer, node);
    return layer.is_static ? AddStatic(layer, node) : AddDynamic(layer, node);
  }

  void AddSmoothing(const Layer& layer) {
    if (layer.smoothing.empty() || !smoothed_.insert(layer.smoothed_input).second) return;
    const std::string x = Read(network_.model.graph.nodes[layer.node], layer.input);
    std::vector<float> gains = layer.smoothing;
    for (float& gain : gains) gain = 1 / gain;
    writer_.set_label(layer.smoothed_input);
    writer_.Add("Mul", {x, Vector(gains)});
    model_.graph.nodes.back().outputs = {layer.smoothed_input};
  }

  GraphWriter& writer() { return writer_; }
  StoredModel& model() { return model_; }

 private:
  std::string Read(const StoredNode& reader, const std::string& value) {
    return placement_.ReadsBytes(reader, value) ? Rounded(value) : value;
  }

  // With `trailing` further axes of size 1.
  std::string Vector(std::span<const float> values, int trailing = 0) {
    Shape shape = {std::ssize(values)};
    for (int axis = 0; axis < trailing; ++axis) shape.Append(1);
    return writer_.Constant(FloatTensor(shape, values));
  }

  // Layers that share their weights go on sharing them.
  std::string Shared(const Tensor& value, const std::string& name) {
    for (const auto& [other, output] : shared_) {
      if (other.shape() == value.shape() && SameBits(other, value)) return output;
    }
    return shared_.emplace_back(value, writer_.Constant(value, name)).second;
  }

  std::string BytesOf(const Layer& layer) {
    return Shared(layer.rounded.bytes, layer.weights.name + "/int8");
  }

  std::string ZeroPoints(const Shape& shape, DType dtype) {
    return Shared(*Tensor::Zeros(dtype, shape), "zero_points");
  }

  // Whether the node is a ReLU or a clip that saturating to the range makes needless.
  bool IsAbsorbed(const StoredNode* node, const ByteRange& range) const {
    if (!Is(node, "Relu Clip") || !placement_.IsFromLayers(node->outputs[0])) return false;
    if (node->op == "Relu") return range.zero_point == 0;
    const auto saturates = [&](size_t input, int byte) {
      if (InputOf(*node, input).empty()) return true;
      const StoredTensor* const bound = index_.FloatConstant(node->inputs[input]);
      if (bound == nullptr || bound->shape.num_elements() != 1) return false;
      const float steps = std::rint(FloatsOf(*bound)[0] / range.scale);
      const auto edge = static_cast<float>(byte - range.zero_point);
      return byte == 0 ? steps <= edge : steps >= edge;
    };
    return saturates(1, 0) && saturates(2, 255);
  }

  // The value after QuantizeLinear and DequantizeLinear.
  std::string Rounded(const std::string& value) {
    if (rounded_.contains(value)) return rounded_.at(value);
    const ByteRange& range = network_.ranges.at(value);
    const StoredNode* const producer = index_.Producer(value);
    const std::string x =
        IsAbsorbed(producer, range) ? Read(*producer, producer->inputs[0]) : value;
    writer_.set_label(value);
    const std::string scale = writer_.Constant(Tensor::Scalar(range.scale), value + "/scale");
    const std::string zero_point =
        writer_.Constant(Tensor::Scalar(range.zero_point), value + "/zero_point");
    const std::string bytes = writer_.Add("QuantizeLinear", {x, scale, zero_point});
    return rounded_[value] = writer_.Add("DequantizeLinear", {bytes, scale, zero_point});
  }

  std::string Dequantized(const std::string& integers, DType dtype, std::span<const float> scales,
                          int64_t axis) {
    return writer_.Add("DequantizeLinear",
                       {integers, Vector(scales), ZeroPoints({std::ssize(scales)}, dtype)},
                       {{"axis", axis}});
  }

  // The node that does the work keeps the layer's name.
  std::string AddNamed(const StoredNode& original, const char* op, Names inputs,
                       Attributes attributes = {}) {
    std::string result = writer_.Add(op, std::move(inputs), std::move(attributes));
    model_.graph.nodes.back().name = original.name;
    return result;
  }

  std::string AddStatic(const Layer& layer, const StoredNode& node) {
    const RoundedWeights& rounded = layer.rounded;
    AddSmoothing(layer);
    const std::string x = Rounded(layer.source());
    writer_.set_label(node.name);
    const bool is_matmul = layer.kind == Kind::kMatMul;
    const std::string weights =
        Dequantized(BytesOf(layer), DType::kInt8, rounded.scales, is_matmul ? 1 : 0);
    if (is_matmul) {
      const std::string product = AddNamed(node, "MatMul", {x, weights});
      return writer_.Add("Add", {product, Vector(rounded.bias)});
    }
    std::vector<float> scales = rounded.scales;
    std::vector<int32_t> steps(scales.size());
    for (size_t n = 0; n < scales.size(); ++n) {
      scales[n] *= network_.ranges.at(layer.source()).scale;
      steps[n] = static_cast<int32_t>(std::llround(double{rounded.bias[n]} / scales[n]));
    }
    const std::string integers =
        writer_.Constant(*Tensor::FromValues<int32_t>({std::ssize(steps)}, steps));
    const Names inputs = {x, weights, Dequantized(integers, DType::kInt32, scales, 0)};
    if (layer.kind == Kind::kConv) return AddNamed(node, "Conv", inputs, node.attributes);
    return AddNamed(node, "Gemm", inputs, {{"transB", int64_t{1}}});
  }

  std::string AddDynamic(const Layer& layer, const StoredNode& node) {
    AddSmoothing(layer);
    // The bytes, the scale and the zero point.
    Names& x = dynamic_[layer.source()];
    if (x.empty()) {
      const std::string source = Read(node, layer.source());
      writer_.set_label(layer.source());
      x = writer_.AddWithOutputs(3, "DynamicQuantizeLinear", {source});
    }
    writer_.set_label(node.name);
    const bool is_convolution = layer.kind == Kind::kConv;
    const Names inputs = {
        x[0], BytesOf(layer), x[2],
        ZeroPoints(is_convolution ? Shape() : Shape{layer.outputs()}, DType::kInt8)};
    const std::string sums = is_convolution ? AddNamed(node, "ConvInteger", inputs, node.attributes)
                                            : AddNamed(node, "MatMulInteger", inputs);
    const int spatial_axes = layer.weights.shape.rank() - 2;
    const std::string scales =
        writer_.Add("Mul", {x[1], Vector(layer.rounded.scales, spatial_axes)});
    const std::string product =
        writer_.Add("Mul", {writer_.Cast(sums, DType::kInt32, DType::kFloat), scales});
    return writer_.Add("Add", {product, Vector(layer.rounded.bias, spatial_axes)});
  }

  // Only the rows that are looked up become floats.
  std::string AddTable(const Layer& layer, const StoredNode& node) {
    writer_.set_label(node.name);
    const std::string rows = AddNamed(node, "Gather", {BytesOf(layer), layer.input});
    const std::string scales = Shared(FloatTensor({layer.outputs(), 1}, layer.rounded.scales),
                                      layer.weights.name + "/scales");
    return writer_.Add("Mul", {writer_.Cast(rows, DType::kInt8, DType::kFloat),
                               writer_.Gather(scales, layer.input, 0)});
  }

  const Network& network_;
  const GraphIndex index_{network_.model.graph};
  const Placement placement_;
  StoredModel model_ = network_.model;
  ValueNames names_ = network_.names;
  GraphWriter writer_{model_.graph, names_, model_.opsets.at("")};
  // What has been added, by the name of the float value.
  std::set<std::string> smoothed_;
  std::map<std::string, std::string> rounded_;
  std::map<std::string, Names> dynamic_;
  std::vector<std::pair<Tensor, std::string>> shared_;
};

}  // namespace

StoredModel Int8Model(const Network& network, std::span<Layer* const> layers) {
  StoredModel model = std::move(Emitter(network, layers).model());
  Tidy(model.graph);
  return model;
}

StoredModel ModelWithSources(const Network& network, std::span<Layer* const> layers) {
  Emitter emitter(network, {});
  for (const Layer* layer : layers) emitter.AddSmoothing(*layer);
  return std::move(emitter.model());
}

StoredModel ModelWithTwins(const Network& network, std::span<Layer* const> layers) {
  Emitter emitter(network, {});
  GraphWriter& writer = emitter.writer();
  StoredGraph& graph = emitter.model().graph;
  graph.outputs.clear();
  for (const Layer* layer : layers) {
    const auto first = std::ssize(graph.nodes);
    const std::string difference = writer.Add("Sub", {emitter.AddLayer(*layer), layer->output});
    for (const std::string& value : {difference, layer->output})
      graph.outputs.push_back({writer.Add("ReduceSumSquare", {value})});
    // Right after the layer, so that a run does not keep every layer's result to its end.
    const auto place = std::ranges::find(graph.nodes, Names{layer->output}, &StoredNode::outputs);
    std::rotate(place + 1, graph.nodes.begin() + first, graph.nodes.end());
  }
  Tidy(graph);
  return std::move(emitter.model());
}

}  // namespace runnel::onnx::quantizer
