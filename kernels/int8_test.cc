// The kernels that multiply bytes, against plain loops, with each microkernel that this CPU can
// run.

#include "runnel/kernels/fused/int8.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "runnel/core/framework/op.h"
#include "runnel/kernels/fused/int8_pack.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"

namespace runnel::fused {
namespace {

using simd::PostOps;

// What the next op stands for. Its attribute keeps a prepared kernel from being used again.
std::shared_ptr<const Int8Params> next_params;

RUNNEL_OP("Int8Case")
    .Input("inputs: types")
    .Output("result: dtype")
    .Attr("types: list(type)")
    .Attr("dtype: type")
    .Attr("serial: int")
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({next_params->outputs[0].shape}); });
RUNNEL_KERNEL("Int8Case", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  if (auto matmul = std::dynamic_pointer_cast<const Int8MatMulParams>(next_params))
    return PrepareInt8MatMul(ctx, std::move(matmul));
  return PrepareInt8Convolution(ctx,
                                std::static_pointer_cast<const Int8ConvolutionParams>(next_params));
});

// Bell-shaped weights give runs of all three sizes in one panel. Those at the limits of each size
// meet activations of 255.
enum class Values { kUniform, kBellShaped, kAtLimits, kCount };

// One node, whose types, zero points and steps are drawn from a seed.
class Case {
 public:
  Case(std::shared_ptr<Int8Params> params, int seed, int64_t a_size, int64_t b_size,
       int64_t result_size, int64_t depth)
      : params_(std::move(params)), random_(seed) {
    Int8Params& p = *params_;
    const auto values = static_cast<Values>(seed % static_cast<int>(Values::kCount));
    const DType a_dtype = ByteType();
    p.b_dtype = ByteType();
    // As the microkernel sees them, a is unsigned and b is signed.
    const int a_shift = a_dtype == DType::kInt8 ? -128 : 0;
    const int b_shift = p.b_dtype == DType::kInt8 ? 0 : 128;
    Add(a_dtype, a_size,
        [&] { return a_shift + (values == Values::kAtLimits && !OneIn(16) ? 255 : Draw(256)); });
    const int limit = std::array{32, -32, 33, -33, 64, -64, 65, -65, 127, -128}[seed / 3 % 10];
    Add(p.b_dtype, b_size, [&] {
      if (values == Values::kAtLimits) return b_shift + limit;
      if (values == Values::kUniform) return b_shift + Draw(256) - 128;
      return b_shift + (OneIn(200) ? Draw(256) - 128 : Draw(41) + Draw(41) - 40);
    });
    const int64_t n = p.columns();
    if (!OneIn(4)) p.a_zero_point = AddBytes(a_dtype, 1);
    if (OneIn(2)) p.b_zero_point = AddBytes(p.b_dtype, OneIn(2) ? 1 : n);
    if (OneIn(2)) p.bias = Add(DType::kInt32, n, [&] { return Draw(20001) - 10000; });
    const DType dtype = OneIn(4) ? DType::kInt32 : OneIn(3) ? DType::kFloat : ByteType();
    p.outputs = {{dtype, {result_size}}};
    if (dtype != DType::kInt32) DrawFloatSteps(result_size, depth);
  }

  // Of (a - a_zero_point) * (b - b_zero_point).
  int64_t Product(int64_t a, int64_t b, int64_t column) const {
    return static_cast<int64_t>((At(0, a) - At(params_->a_zero_point, 0)) *
                                (At(1, b) - At(params_->b_zero_point, column)));
  }

  // `sums` are laid out as the result is.
  void Check(const std::vector<int64_t>& sums,
             const std::function<std::shared_ptr<Packing>()>& pack) {
    std::vector<double> expected(sums.size());
    for (int64_t i = 0; i < std::ssize(sums); ++i) expected[i] = Finish(sums[i], i);
    const std::shared_ptr<Packing> packing = pack();
    params_->packed_for = nullptr;
    Compare(expected, "unpacked");
    if (packing == nullptr) return;
    const Tensor original = inputs_[1];
    auto& packer = static_cast<Int8PackParams&>(*packing);
    for (const simd::Int8Tiles& tiles : simd::SupportedInt8Tiles()) {
      packer.tiles = params_->packed_for = &tiles;
      const int64_t size = packer.groups * simd::MatrixBytes(tiles, packer.k, packer.n);
      inputs_[1] = test::FromNumbers(DType::kInt8, {size}, std::vector<double>(size, 77));
      packer.Pack({0, packer.bands()}, original.data(), const_cast<void*>(inputs_[1].data()));
      Compare(expected, packer.ToString());
      if (!packer.is_reversible()) continue;
      std::vector<uint8_t> unpacked(original.num_elements());
      packer.Unpack(inputs_[1], unpacked.data());
      EXPECT_EQ(std::memcmp(unpacked.data(), original.data(), unpacked.size()), 0);
    }
  }

 private:
  int Draw(int count) { return static_cast<int>(random_() % count); }
  bool OneIn(int count) { return Draw(count) == 0; }
  DType ByteType() { return OneIn(2) ? DType::kInt8 : DType::kUInt8; }

  template <typename Next>
  int Add(DType dtype, int64_t count, const Next& next) {
    std::vector<double>& numbers = numbers_.emplace_back(count);
    std::ranges::generate(numbers, next);
    inputs_.push_back(test::FromNumbers(dtype, {count}, numbers));
    return static_cast<int>(inputs_.size()) - 1;
  }
  int AddBytes(DType dtype, int64_t count) {
    return Add(dtype, count, [&] { return Draw(256) - (dtype == DType::kInt8 ? 128 : 0); });
  }
  int AddFloats(int64_t count, float low, float high) {
    return Add(DType::kFloat, count,
               [&] { return low + (high - low) * static_cast<float>(Draw(1000)) / 1000; });
  }
  Quantization AddQuantization(DType dtype) {
    // A power of two makes ties of what a round trip gives.
    Quantization quantization = {
        dtype, OneIn(2) ? AddFloats(1, 0.02, 0.05)
                        : Add(DType::kFloat, 1, [&] { return 0.0625 / (1 + Draw(2)); })};
    if (!OneIn(4)) quantization.zero_point = AddBytes(dtype, 1);
    return quantization;
  }

  void DrawFloatSteps(int64_t size, int64_t depth) {
    Int8Params& p = *params_;
    const int64_t n = p.columns();
    // Most values then stay within the range of a quantization.
    const float scale = 1e-4F / std::pow(static_cast<float>(depth + 1), 0.75F);
    if (!OneIn(8)) p.scales[0] = AddFloats(OneIn(3) ? 1 : n, scale, 2 * scale);
    if (OneIn(2)) p.scales[1] = AddFloats(OneIn(3) ? n : 1, 0.5, 1.5);
    auto& operands = p.epilogue.operands;
    for (const auto step : {PostOps::kShift, PostOps::kScale, PostOps::kBias, PostOps::kLastBias})
      if (OneIn(3)) operands[step] = AddFloats(n, -1, 1);
    if (operands[PostOps::kShift] && OneIn(2))
      operands[PostOps::kSecondShift] = AddFloats(n, -1, 1);
    if (OneIn(2)) p.round_trip = AddQuantization(ByteType());
    if (!OneIn(3)) {
      p.epilogue.residual_offset = Draw(3);
      const int64_t count = size + p.epilogue.residual_offset;
      if (OneIn(2)) p.residual = AddQuantization(ByteType());
      operands[PostOps::kResidual] =
          p.residual ? AddBytes(p.residual->dtype, count) : AddFloats(count, -1, 1);
    }
    if (OneIn(4)) p.epilogue.low = -1.5;
    if (OneIn(4)) p.epilogue.high = 2.5;
    if (FusedLoop loop = {size / std::max<int64_t>(n, 1), n};
        size > 0 && OneIn(3) && p.CanRun(loop)) {
      last_term_ = AddFloats(size, -1, 1);
      const int sum = loop.Add({.dtype = DType::kFloat, .is_in_place = true});
      const int term =
          loop.Add({.dtype = DType::kFloat, .input = *last_term_, .access = {0, {{loop.rows, n}}}});
      loop.instructions = {{FusedLoop::Action::kLoop,
                            "AddV2",
                            {sum, term},
                            loop.Add({.dtype = DType::kFloat, .is_in_place = true})}};
      p.epilogue.fused_loop = std::move(loop);
    }
    if (p.outputs[0].dtype != DType::kFloat) p.result = AddQuantization(p.outputs[0].dtype);
  }

  double At(std::optional<int> input, int64_t index, double otherwise = 0) const {
    if (!input) return otherwise;
    return numbers_[*input][numbers_[*input].size() == 1 ? 0 : index];
  }
  float FloatAt(std::optional<int> input, int64_t index, float otherwise = 0) const {
    return static_cast<float>(At(input, index, otherwise));
  }

  float Quantize(float value, const Quantization& to) const {
    const float lowest = to.dtype == DType::kInt8 ? -128 : 0;
    return std::clamp(
        std::nearbyint(value * (1 / FloatAt(to.scale, 0))) + FloatAt(to.zero_point, 0), lowest,
        lowest + 255);
  }
  float Dequantize(float value, const Quantization& from) const {
    return (value - FloatAt(from.zero_point, 0)) * FloatAt(from.scale, 0);
  }

  double Finish(int64_t products, int64_t index) const {
    const Int8Params& p = *params_;
    const int64_t column = index % p.columns();
    const auto sum = static_cast<int32_t>(products + static_cast<int64_t>(At(p.bias, column)));
    if (p.outputs[0].dtype == DType::kInt32) return sum;
    const auto& operands = p.epilogue.operands;
    float value = static_cast<float>(sum) *
                  (FloatAt(p.scales[0], column, 1) * FloatAt(p.scales[1], column, 1));
    value += FloatAt(operands[PostOps::kShift], column);
    value += FloatAt(operands[PostOps::kSecondShift], column);
    value *= FloatAt(operands[PostOps::kScale], column, 1);
    value += FloatAt(operands[PostOps::kBias], column);
    if (p.round_trip) value = Dequantize(Quantize(value, *p.round_trip), *p.round_trip);
    const float residual =
        FloatAt(operands[PostOps::kResidual], index + p.epilogue.residual_offset);
    value += p.residual ? Dequantize(residual, *p.residual) : residual;
    value += FloatAt(operands[PostOps::kLastBias], column);
    value = std::clamp(value, p.epilogue.low, p.epilogue.high) + FloatAt(last_term_, index);
    return p.result ? Quantize(value, *p.result) : value;
  }

  void Compare(const std::vector<double>& expected, const std::string& how) const {
    static int64_t serial = 0;
    next_params = params_;
    const Scope s = Scope::NewEagerScope();
    const std::vector<Input> inputs(inputs_.begin(), inputs_.end());
    const Output result =
        s.AddOp("Int8Case", {inputs}, {{"dtype", params_->outputs[0].dtype}, {"serial", ++serial}})
            .output(0);
    EXPECT_TRUE(test::Holds(
        result, test::FromNumbers(params_->outputs[0].dtype, params_->outputs[0].shape, expected)))
        << params_->ToString() << ", " << how;
  }

  std::shared_ptr<Int8Params> params_;
  std::mt19937 random_;
  std::vector<Tensor> inputs_;
  std::vector<std::vector<double>> numbers_;
  std::optional<int> last_term_;
};

struct MatMulSizes {
  int64_t m;
  int64_t k;
  int64_t n;
  int64_t batch = 1;
  bool transposes_a = false;
  bool transposes_b = false;
  bool shares_b = true;
};

void CheckMatMul(const MatMulSizes& sizes, int seed) {
  const auto [m, k, n, batch, transposes_a, transposes_b, shares_b] = sizes;
  const auto params = std::make_shared<Int8MatMulParams>();
  const Contraction& matmul =
      params->matmul = {.m = m,
                        .n = n,
                        .k = k,
                        .a = {1, transposes_a ? 1 : k, transposes_a ? m : 1},
                        .b = {0, transposes_b ? 1 : n, transposes_b ? k : 1},
                        .c_row_stride = n,
                        .batch = {{batch, m * k, shares_b ? 0 : k * n, m * n}}};
  const int64_t b_size = (shares_b ? 1 : batch) * k * n;
  Case node(params, seed, 1 + batch * m * k, b_size, batch * m * n, k);
  std::vector<int64_t> sums(batch * m * n);
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    const Contraction::Offsets offsets = matmul.OffsetsOf(at / (m * n));
    const int64_t a = offsets.a + at / n % m * matmul.a.row_stride;
    const int64_t b = offsets.b + at % n * matmul.b.column_stride;
    for (int64_t p = 0; p < k; ++p)
      sums[at] += node.Product(a + p * matmul.a.column_stride, b + p * matmul.b.row_stride, at % n);
  }
  node.Check(sums, [&] { return sizes.shares_b ? PackWeights(*params, b_size) : nullptr; });
}

void CheckConvolution(const Window& window, int seed) {
  const auto params = std::make_shared<Int8ConvolutionParams>();
  params->window = window;
  const int64_t channels = window.in_channels / window.groups;
  const int64_t n = window.out_channels;
  std::vector<int64_t> sums(window.batch * window.output_pixels() * n);
  Case node(params, seed, window.batch * window.input_pixels() * window.in_channels,
            window.taps() * channels * n, std::ssize(sums), window.taps() * channels);
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    const int64_t column = at % n;
    const int64_t line = at / n / window.width.output;
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t y = window.height.InputAt(line % window.height.output, tap / window.width.size);
      const int64_t x = window.width.InputAt(at / n % window.width.output, tap % window.width.size);
      if (!window.height.IsInside(y) || !window.width.IsInside(x)) continue;
      const int64_t pixel =
          line / window.height.output * window.input_pixels() + y * window.width.input + x;
      const int64_t first = pixel * window.in_channels + column / (n / window.groups) * channels;
      for (int64_t c = 0; c < channels; ++c)
        sums[at] += node.Product(first + c, (tap * channels + c) * n + column, column);
    }
  }
  node.Check(sums, [&] { return PackWeights(*params); });
}

class Int8Kernels : public test::EachInstructionSet {};
RUNNEL_ON_EACH_INSTRUCTION_SET(Int8Kernels);

TEST_P(Int8Kernels, MultiplyTilesOfEachSize) {
  int seed = 0;
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 13}) {
    for (const int64_t n : {1, 7, 16, 19, 32, 33, 48, 64, 91}) {
      for (const int64_t k : {3, 24, 37}) CheckMatMul({m, k, n}, seed += 7);
    }
  }
}

TEST_P(Int8Kernels, MultiplyInBlocksAndBatches) {
  const MatMulSizes kSizes[] = {{0, 8, 8},
                                {5, 0, 9},
                                {5, 8, 0},
                                {301, 8, 66},
                                {50, 40, 130},
                                {3, 1100, 65},
                                {7, 21, 70, 3, true, false},
                                {7, 70, 21, 3, false, true},
                                {9, 16, 18, 4, false, false, false},
                                {9, 13, 66, 2, true, true, false}};
  int seed = 0;
  for (const MatMulSizes& sizes : kSizes) {
    for (int round = 0; round < 3; ++round) CheckMatMul(sizes, ++seed);
  }
}

// 70,000 products of 255 and -128 do not fit in an int32.
TEST_P(Int8Kernels, LongSumsWrap) {
  for (const int seed : {29, 59}) CheckMatMul({1, 70000, 1}, seed);
}

WindowAxis Axis(int64_t input, int64_t size, int64_t stride, int64_t pad, int64_t dilation = 1) {
  return {input,    size, stride,
          dilation, pad,  (input + 2 * pad - (size - 1) * dilation - 1) / stride + 1};
}

TEST_P(Int8Kernels, Convolve) {
  struct Sizes {
    int64_t batch;
    WindowAxis height;
    WindowAxis width;
    int64_t in_channels;
    int64_t out_channels;
    int64_t groups = 1;
  };
  const Sizes kSizes[] = {{1, Axis(12, 7, 2, 3), Axis(15, 7, 2, 3), 3, 20},
                          {2, Axis(9, 3, 1, 1), Axis(10, 3, 1, 1), 12, 9},
                          {2, Axis(4, 1, 1, 0), Axis(5, 1, 1, 0), 16, 70},
                          {1, Axis(7, 1, 2, 0), Axis(6, 1, 2, 0), 70, 8},
                          {1, Axis(3, 1, 1, 2), Axis(3, 1, 1, 1), 5, 8},
                          {1, Axis(8, 2, 1, 1, 3), Axis(9, 3, 2, 2, 2), 1, 17},
                          {0, Axis(4, 3, 1, 1), Axis(4, 3, 1, 1), 4, 4},
                          // In groups.
                          {2, Axis(5, 3, 1, 1), Axis(4, 3, 1, 1), 12, 15, 3},
                          {1, Axis(3, 1, 1, 0), Axis(3, 1, 1, 0), 16, 140, 2},
                          {1, Axis(5, 3, 2, 1), Axis(5, 3, 2, 1), 4, 8, 4},
                          // Depthwise.
                          {2, Axis(7, 3, 1, 1), Axis(8, 3, 1, 1), 64, 64, 64},
                          {1, Axis(8, 3, 2, 1), Axis(10, 3, 2, 0), 147, 147, 147},
                          {1, Axis(25, 2, 1, 1, 2), Axis(30, 5, 1, 4, 2), 5, 5, 5},
                          {1, Axis(1, 1, 1, 0), Axis(40, 4, 3, 2), 40, 40, 40},
                          {1, Axis(2, 2, 1, 50, 100), Axis(2, 1, 1, 0), 3, 3, 3}};
  int seed = 0;
  for (const auto& [batch, height, width, in_channels, out_channels, groups] : kSizes) {
    for (int round = 0; round < 4; ++round)
      CheckConvolution({2, batch, {}, height, width, in_channels, out_channels, groups}, ++seed);
  }
}

}  // namespace
}  // namespace runnel::fused
