#include "runnel/benchmarks/workloads.h"

#include <cmath>

namespace runnel::benchmarks {
namespace {

constexpr int64_t kClasses = 10;

// Element i of a stream, in [0, 1): the top 24 bits of SplitMix64.
double Uniform(uint64_t stream, uint64_t i) {
  uint64_t z = ((stream << 32) + i + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return static_cast<double>((z ^ (z >> 31)) >> 40) / (1 << 24);
}

Tensor Floats(uint64_t stream, const Shape& shape, float bound = 1) {
  Tensor tensor = *Tensor::Zeros(DType::kFloat, shape);
  for (uint64_t i = 0; float& value : *tensor.mutable_values<float>())
    value = static_cast<float>(2 * Uniform(stream, i++) - 1) * bound;
  return tensor;
}

Tensor Integers(uint64_t stream, const Shape& shape, int64_t limit) {
  Tensor tensor = *Tensor::Zeros(DType::kInt32, shape);
  for (uint64_t i = 0; int32_t& value : *tensor.mutable_values<int32_t>())
    value = static_cast<int32_t>(Uniform(stream, i++) * static_cast<double>(limit));
  return tensor;
}

// Each kernel takes the next stream, so layers must be applied in the order that is documented.
class Builder {
 public:
  explicit Builder(const Scope& scope) : s(scope) {}

  Output Fed(const Tensor& value) {
    Output placeholder = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
    feeds_.push_back({placeholder, value});
    return placeholder;
  }

  Tensor Glorot(const Shape& shape) {
    const int64_t window = shape.num_elements() / shape.dim(-1) / shape.dim(-2);
    return Floats(stream_++, shape,
                  static_cast<float>(std::sqrt(
                      6.0 / static_cast<double>(window * (shape.dim(-1) + shape.dim(-2))))));
  }

  Output Dense(const Output& x, int64_t units, const nn::Activation& activation = {},
               bool use_bias = true) {
    return nn::Dense(s, {.units = units,
                         .activation = activation,
                         .use_bias = use_bias,
                         .initializer = Initializer()})(s, x);
  }

  Output Convolution(const Output& x, int64_t size, int64_t filters, int64_t stride,
                     bool use_bias) {
    return nn::Conv2D(s, {.filters = filters,
                          .kernel_size = {size},
                          .strides = {stride},
                          .padding = "SAME",
                          .use_bias = use_bias,
                          .initializer = Initializer()})(s, x);
  }

  Workload Finish(const Output& logits, const Shape& labels,
                  const std::function<Operation(const Output&)>& minimize) {
    const Output loss =
        nn::SparseCrossEntropy(s, logits, Fed(Integers(1, labels, logits.shape().dim(-1))));
    return {feeds_, loss, minimize(loss)};
  }

  const Scope s;

 private:
  nn::Initializer Initializer() {
    return [this](const Scope& scope, const Shape& shape, DType, const Input&) {
      return scope.AsOutput(Glorot(shape));
    };
  }

  uint64_t stream_ = 2;
  std::vector<Feed> feeds_;
};

Workload WithAdam(Builder& b, const Output& logits) {
  return b.Finish(logits, {logits.shape().dim(0)}, [&](const Output& loss) {
    return training::Adam({.learning_rate = 1e-3}).Minimize(b.s, loss);
  });
}

Workload Mlp(Builder& b) {
  Output x = b.Fed(Floats(0, {128, 784}));
  for (int layer = 0; layer < 2; ++layer) x = b.Dense(x, 512, nn::Relu);
  return WithAdam(b, b.Dense(x, kClasses));
}

Workload Cnn(Builder& b) {
  Output x = b.Fed(Floats(0, {128, 28, 28, 1}));
  for (const int64_t filters : {32, 64})
    x = nn::MaxPool2D()(b.s, nn::Relu(b.s, b.Convolution(x, 3, filters, 1, /*use_bias=*/true)));
  x = b.Dense(nn::Flatten(b.s, x), 128, nn::Relu);
  return WithAdam(b, b.Dense(x, kClasses));
}

Workload ResNet20(Builder& b) {
  const Scope& s = b.s;
  const auto normalized = [&](const Output& x, int64_t size, int64_t width, int64_t stride) {
    return nn::BatchNorm(s, {.momentum = 0.9, .epsilon = 1e-5})(
        s, b.Convolution(x, size, width, stride, /*use_bias=*/false), {.training = true});
  };
  Output x = nn::Relu(s, normalized(b.Fed(Floats(0, {64, 32, 32, 3})), 3, 16, 1));
  for (const int64_t width : {16, 16, 16, 32, 32, 32, 64, 64, 64}) {
    const int64_t stride = width / x.shape().dim(-1);
    const Output branch = normalized(nn::Relu(s, normalized(x, 3, width, stride)), 3, width, 1);
    x = nn::Relu(s, branch + (stride == 1 ? x : normalized(x, 1, width, stride)));
  }
  return b.Finish(b.Dense(nn::GlobalAveragePool(s, x), kClasses), {64}, [&](const Output& loss) {
    return training::Momentum({.learning_rate = 0.01}).Minimize(s, loss);
  });
}

Workload Transformer(Builder& b) {
  constexpr int64_t kBatch = 16, kLength = 128, kWidth = 256, kHeads = 4, kVocabulary = 4096;
  const Scope& s = b.s;
  const auto norm = [&](const Output& x) { return nn::LayerNorm(s, {.epsilon = 1e-5})(s, x); };
  const Variable tokens(s, "tokens", b.Glorot({kVocabulary, kWidth}));
  const Variable positions(s, "positions", b.Glorot({kLength, kWidth}));
  Output h =
      ops::GatherV2(s, tokens, b.Fed(Integers(0, {kBatch, kLength}, kVocabulary)), 0) + positions;
  const Output steps = ops::Range(s, 0, kLength, 1);
  const Output mask = ops::SelectV2(s, steps[{Slice{}, kNewAxis}] >= steps, 0.0, -1e9);
  for (int block = 0; block < 4; ++block) {
    const Output all = ops::Reshape(s, b.Dense(norm(h), 3 * kWidth),
                                    {kBatch, kLength, int64_t{3}, kHeads, kWidth / kHeads});
    const std::vector<Output> qkv = ops::Unpack(s, ops::Transpose(s, all, {2, 0, 3, 1, 4}), 3);
    const Output scores = ops::BatchMatMulV2(s, qkv[0], qkv[1], {.adj_y = true}) * 0.125 + mask;
    const Output mixed = ops::BatchMatMulV2(s, ops::Softmax(s, scores), qkv[2]);
    h = h +
        b.Dense(ops::Reshape(s, ops::Transpose(s, mixed, {0, 2, 1, 3}), {kBatch, kLength, kWidth}),
                kWidth);
    h = h + b.Dense(b.Dense(norm(h), 4 * kWidth, nn::Gelu), kWidth);
  }
  return b.Finish(
      b.Dense(norm(h), kVocabulary, {}, /*use_bias=*/false), {kBatch, kLength},
      [&](const Output& loss) {
        std::vector<GradientAndVariable> gradients = VariableGradients(s, loss);
        // The workload updates every row of the table, used or not.
        for (auto& [gradient, variable, rows] : gradients) {
          if (!rows.empty())
            gradient = ops::UnsortedSegmentSum(s, gradient, std::exchange(rows, {}),
                                               variable.shape().dim(0));
        }
        return training::AdamW({.learning_rate = 3e-4, .weight_decay = 0.01}).Apply(s, gradients);
      });
}

}  // namespace

Workload BuildWorkload(const Scope& scope, const std::string& name) {
  Builder builder(scope);
  if (name == "mlp") return Mlp(builder);
  if (name == "cnn") return Cnn(builder);
  if (name == "resnet20") return ResNet20(builder);
  if (name == "transformer") return Transformer(builder);
  scope.Fail({StatusCode::kInvalidArgument,
              "there is no workload '" + name + "'; they are mlp, cnn, resnet20 and transformer"});
  return {};
}

}  // namespace runnel::benchmarks
