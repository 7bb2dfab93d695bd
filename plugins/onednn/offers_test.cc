// The kernels for offers against sums made one term at a time, in each arithmetic that the CPU has,
// also one that its costs would never choose.

#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <utility>

#include <gtest/gtest.h>

#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/test_host.h"

namespace runnel::onednn {
namespace {

float High(float x) {
  if (!std::isfinite(x)) return x;
  const auto bits = std::bit_cast<uint32_t>(std::clamp(x, -0x1.FEp127F, 0x1.FEp127F));
  return std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

// Adds up products as the ABI defines them.
struct Sum {
  void Add(Arithmetic arithmetic, float a, float b) {
    const bool rounds = arithmetic == Arithmetic::kBf16 || arithmetic == Arithmetic::kBf16x3;
    const double term = rounds ? 1.0 * High(a) * High(b) : 1.0 * a * b;
    value += term;
    size += std::abs(term);
    if (arithmetic == Arithmetic::kBf16x3 && std::isfinite(term))
      value += 1.0 * High(a) * High(b - High(b)) + 1.0 * High(a - High(a)) * High(b);
  }
  double value = 0;
  double size = 0;
};

// Negative on the padding.
int64_t PositionOf(const RunnelWindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t at = output * axis.stride - axis.pad_before + tap * axis.dilation;
  return at < axis.input ? at : -1;
}

class Offers : public testing::TestWithParam<Arithmetic> {
 protected:
  void SetUp() override {
    static const RunnelHost kHost = TestHost();
    plugin::host = &kHost;
  }

  bool is_integer() const { return GetParam() == Arithmetic::kInt8; }
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  // Begins a case. Its post-op is to do nothing, through `finish`.
  void NewOffer(RunnelOfferKind kind) {
    host = {};
    host.threads = static_cast<int>(Between(1, 3));
    offer = {};
    offer.kind = kind;
    offer.a_zero_point.input = offer.b_zero_point.input = -1;
    offer.result_dtype = is_integer() ? RUNNEL_INT32 : RUNNEL_FLOAT;
    offer.has_epilogue = Between(0, 1) == 1;
  }

  // Integers are often at their limits, where sums of pairs would saturate.
  RunnelOperand Random(int input, int64_t count, int64_t row_stride, int64_t column_stride) {
    Bytes& bytes = host.inputs[input];
    bytes.Reset(count * sizeof(float));
    for (int64_t i = 0; i < count; ++i) {
      if (is_integer()) {
        bytes.at<uint8_t>(i) =
            std::array<int64_t, 5>{0, 127, 128, 255, Between(0, 255)}[Between(0, 4)];
      } else {
        bytes.at<float>(i) = Between(-1000000, 1000000) / 1e6F;
      }
    }
    if (!is_integer() && offer.kind != RUNNEL_OFFER_ATTENTION && Between(0, 3) == 0)
      bytes.at<float>(Between(0, count - 1)) = std::array{NAN, INFINITY, -INFINITY}[Between(0, 2)];
    const RunnelDType integer = Between(0, 1) == 0 ? RUNNEL_UINT8 : RUNNEL_INT8;
    return {input, is_integer() ? integer : RUNNEL_FLOAT, 0, row_stride, column_stride};
  }

  // Dense, transposed, or with gaps. `size` gets the stride of a batch.
  RunnelOperand RandomMatrices(int input, int64_t count, int64_t rows, int64_t columns,
                               int64_t& size) {
    const int64_t step = Between(0, 4) == 0 ? 2 : 1;
    const bool is_transposed = Between(0, 1) == 1;
    const int64_t line = (is_transposed ? rows : columns) * step + Between(0, 1) * 3;
    size = line * (is_transposed ? columns : rows);
    return Random(input, count * size, is_transposed ? step : line, is_transposed ? line : step);
  }

  void AddZeroPoints(const RunnelOperand& a, const RunnelOperand& b, int64_t columns) {
    if (!is_integer()) return;
    if (Between(0, 3) > 0) (offer.a_zero_point = Random(2, 1, 0, 0)).dtype = a.dtype;
    if (Between(0, 3) > 0)
      (offer.b_zero_point = Random(3, columns, 0, Between(0, 1))).dtype = b.dtype;
  }

  float At(const RunnelOperand& operand, int64_t index) {
    if (operand.input < 0) return 0;
    Bytes& bytes = host.inputs[operand.input];
    if (operand.dtype == RUNNEL_FLOAT) return bytes.at<float>(index);
    return operand.dtype == RUNNEL_INT8 ? bytes.at<int8_t>(index) : bytes.at<uint8_t>(index);
  }
  float ZeroOfB(int64_t column) {
    return At(offer.b_zero_point, column * offer.b_zero_point.column_stride);
  }

  // The result is a batch of dense matrices, unless `finish` is already set.
  void Run(decltype(PrepareAttention) prepare, Arithmetic arithmetic, int64_t batch, int64_t rows,
           int64_t columns) {
    host.result.Reset(batch * rows * columns * sizeof(float));
    if (!host.finish) {
      host.finish = [=, this](const RunnelBlock& block) {
        EXPECT_TRUE(!offer.needs_whole_rows || block.columns == columns);
        for (int64_t i = 0; i < block.rows; ++i) {
          const int64_t row = block.matmul * rows + block.first_row + i;
          std::memmove(&host.result.at<float>(row * columns + block.first_column),
                       static_cast<float*>(block.values) + i * block.row_stride,
                       block.columns * sizeof(float));
        }
      };
    }
    const plugin::Context context(&host);
    const Kernel kernel = prepare(context, offer, arithmetic);
    if (host.is_packed) kernel->Pack(context, host.inputs[1].data(), host.packed.data());
    kernel->Run(context);
    if (!host.is_reversible) return;
    // From here on, what is expected comes from the b that was written back.
    host.inputs[1].Reset(host.inputs[1].lines.size() * 64);
    kernel->Unpack(host.packed.data(), host.inputs[1].data());
  }

  testing::AssertionResult Holds(int64_t index, const Sum& sum, double tolerance = 1e-6) {
    const double got =
        is_integer() ? 1.0 * host.result.at<int32_t>(index) : 1.0 * host.result.at<float>(index);
    if (got == sum.value || (std::isnan(got) && std::isnan(sum.value)) ||
        (!is_integer() && std::isfinite(sum.value) &&
         std::abs(got - sum.value) <= tolerance * sum.size))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << index << " is " << got << ", not " << sum.value;
  }

  // Visits the first and the last of so many indices, and a few hundred between.
  std::vector<int64_t> Sample(int64_t count, int64_t depth) {
    std::vector<int64_t> indices = {count - 1};
    const int64_t step = 1 + count * depth / 20000;
    for (int64_t i = 0; i < count; i += Between(1, 2 * step - 1)) indices.push_back(i);
    return indices;
  }

  void CheckMatMul(int64_t batch, int64_t m, int64_t n, int64_t k, bool b_is_constant) {
    SCOPED_TRACE(testing::Message() << batch << " x " << m << " x " << n << " x " << k);
    NewOffer(RUNNEL_OFFER_MATMUL);
    offer.b_is_constant = b_is_constant;
    offer.needs_whole_rows = offer.has_epilogue && Between(0, 2) == 0;
    RunnelBatchAxis axis = {batch, 0, 0, m * n};
    const RunnelOperand a = RandomMatrices(0, batch, m, k, axis.a_stride);
    const RunnelOperand b = RandomMatrices(1, batch, k, n, axis.b_stride);
    if (b_is_constant) axis.b_stride = 0;
    const RunnelMatMul matmul = {sizeof(RunnelMatMul), m, n, k, a, b, n, 1, &axis};
    offer.matmul = &matmul;
    AddZeroPoints(a, b, n);
    Run(PrepareTiledMatMul, GetParam(), batch, m, n);
    for (const int64_t index : Sample(batch * m * n, k)) {
      const int64_t row = index / n / m * axis.a_stride + index / n % m * a.row_stride;
      const int64_t column = index / n / m * axis.b_stride + index % n * b.column_stride;
      Sum sum;
      for (int64_t i = 0; i < k; ++i) {
        sum.Add(GetParam(), At(a, row + i * a.column_stride) - At(offer.a_zero_point, 0),
                At(b, column + i * b.row_stride) - ZeroOfB(index % n));
      }
      ASSERT_TRUE(Holds(index, sum));
    }
  }

  RunnelWindowAxis RandomAxis(int64_t taps) {
    RunnelWindowAxis axis = {Between(5, 12),      0, taps, Between(1, 2), Between(1, 4) / 4 + 1,
                             Between(0, taps - 1)};
    const int64_t span = (taps - 1) * axis.dilation + 1;
    axis.output = (axis.input + axis.pad_before + Between(0, taps - 1) - span) / axis.stride + 1;
    return axis;
  }

  void CheckConvolution(decltype(PrepareAttention) prepare, Arithmetic arithmetic, int64_t groups,
                        int64_t channels, int64_t columns, int64_t taps) {
    SCOPED_TRACE(testing::Message() << groups << " x " << channels << " x " << columns);
    NewOffer(RUNNEL_OFFER_CONVOLUTION);
    offer.b_is_constant = Between(0, 1) == 1;
    const RunnelWindowAxis down = RandomAxis(taps);
    const RunnelWindowAxis across = RandomAxis(Between(1, taps));
    const int64_t batch = Between(1, 3);
    const int64_t in = groups * channels;
    const int64_t out = groups * columns;
    const int64_t depth = down.taps * across.taps * channels;
    const RunnelOperand a = Random(0, batch * down.input * across.input * in, in, 1);
    const RunnelOperand b = Random(1, depth * out, out, 1);
    const RunnelConvolution geometry = {
        sizeof(RunnelConvolution), batch, down, across, in, out, groups, a, b};
    offer.convolution = &geometry;
    AddZeroPoints(a, b, out);
    const int64_t pixels = down.output * across.output;
    Run(prepare, arithmetic, 1, batch * pixels, out);
    for (const int64_t index : Sample(batch * pixels * out, depth)) {
      const int64_t pixel = index / out;
      const int64_t column = index % out;
      Sum sum;
      for (int64_t i = 0; i < depth; ++i) {
        const int64_t y =
            PositionOf(down, pixel % pixels / across.output, i / channels / across.taps);
        const int64_t x = PositionOf(across, pixel % across.output, i / channels % across.taps);
        const int64_t at = ((pixel / pixels * down.input + y) * across.input + x) * in +
                           column / columns * channels + i % channels;
        sum.Add(arithmetic, y < 0 || x < 0 ? 0 : At(a, at) - At(offer.a_zero_point, 0),
                At(b, i * out + column) - ZeroOfB(column));
      }
      ASSERT_TRUE(Holds(index, sum));
    }
  }

  RunnelContext host;
  RunnelOffer offer = {};

 private:
  std::mt19937_64 random_{5};
};

TEST_P(Offers, MatMulsOfRaggedSizes) {
  if (!CanRun(GetParam())) GTEST_SKIP() << "this CPU lacks the instructions";
  for (const bool b_is_constant : {false, true}) {
    CheckMatMul(1, 1, 1, 1, b_is_constant);
    CheckMatMul(1, 290, 300, 70, b_is_constant);
    // These are written in place.
    CheckMatMul(1, 64, 128, 256, b_is_constant);
    CheckMatMul(2, 95, 80, 33, b_is_constant);
    CheckMatMul(1, 203, 272, 64, b_is_constant);
    for (int round = 0; round < 12; ++round)
      CheckMatMul(Between(1, 3), Between(1, 110), Between(1, 140), Between(1, 140), b_is_constant);
  }
}

TEST_P(Offers, LongSumsInChunks) {
  if (!CanRun(GetParam())) GTEST_SKIP() << "this CPU lacks the instructions";
  const int64_t scale = is_integer() ? 2 : 1;
  CheckMatMul(2, 5, 70, 2101 * scale, /*b_is_constant=*/false);
  CheckMatMul(1, 3, 18, 10301 * scale, /*b_is_constant=*/true);
  for (int round = 0; round < 3; ++round)
    CheckConvolution(PrepareTiledMatMul, GetParam(), 1, 701 * scale, 5, 3);
}

TEST_P(Offers, ConvolutionsAsMatMuls) {
  if (!CanRun(GetParam())) GTEST_SKIP() << "this CPU lacks the instructions";
  for (int round = 0; round < 20; ++round) {
    CheckConvolution(PrepareTiledMatMul, GetParam(), round % 3 == 0 ? 3 : 1, Between(1, 40),
                     round % 2 == 0 ? Between(1, 80) : 16 * Between(1, 5), Between(1, 3));
  }
}

// These are multiplied as floats, so they need no VNNI.
TEST_P(Offers, DepthwiseConvolutions) {
  if (GetParam() != Arithmetic::kF32 && !is_integer()) GTEST_SKIP() << "they are never rounded";
  for (int round = 0; round < 8; ++round)
    CheckConvolution(PrepareDirectConvolution, Arithmetic::kF32, Between(2, 40), 1, 1, 3);
}

TEST_P(Offers, GradientsOfConvolutions) {
  if (is_integer() || GetParam() == Arithmetic::kBf16x3 || !CanRun(GetParam()))
    GTEST_SKIP() << "there are no such gradients here";
  for (int round = 0; round < 8; ++round) {
    const bool of_input = round % 2 == 0;
    NewOffer(of_input ? RUNNEL_OFFER_INPUT_GRADIENT : RUNNEL_OFFER_FILTER_GRADIENT);
    const int64_t stride = round / 2 % 2 + 1, in = Between(8, 35), out = Between(8, 35);
    const RunnelWindowAxis axis = {5, 4 / stride + 1, 3, stride, 1, 1};
    const int64_t pixels = axis.output * axis.output;
    const RunnelOperand a = Random(0, of_input ? pixels * out : 25 * in, 0, 1);
    const RunnelOperand b = Random(1, of_input ? 9 * in * out : pixels * out, 0, 1);
    const RunnelConvolution geometry = {sizeof(RunnelConvolution), 1, axis, axis, in, out, 1, a, b};
    offer.convolution = &geometry;
    Run(PrepareDirectConvolution, GetParam(), 1, of_input ? 25 : 9 * in, of_input ? in : out);
    for (const int64_t index :
         Sample(of_input ? 25 * in : 9 * in * out, of_input ? 9 * out : pixels)) {
      Sum sum;
      for (int64_t i = 0; i < 9 * pixels; ++i) {
        const int64_t tap = i % 9, pixel = i / 9;
        const int64_t y = PositionOf(axis, pixel / axis.output, tap / 3);
        const int64_t x = PositionOf(axis, pixel % axis.output, tap % 3);
        const int64_t read = y < 0 || x < 0 ? -1 : y * 5 + x;
        if (!of_input && tap == index / out / in) {
          sum.Add(GetParam(), read < 0 ? 0 : At(a, read * in + index / out % in),
                  At(b, pixel * out + index % out));
        }
        for (int64_t j = 0; of_input && read == index / in && j < out; ++j)
          sum.Add(GetParam(), At(a, pixel * out + j), At(b, (tap * in + index % in) * out + j));
      }
      ASSERT_TRUE(Holds(index, sum)) << round;
    }
  }
}

// The scores are replaced by known weights, so that each matmul is checked by itself.
TEST_P(Offers, Attention) {
  if (is_integer() || GetParam() == Arithmetic::kBf16x3 || !CanRun(GetParam()))
    GTEST_SKIP() << "there is no such attention here";
  for (int round = 0; round < 8; ++round) {
    NewOffer(RUNNEL_OFFER_ATTENTION);
    offer.has_epilogue = offer.needs_whole_rows = true;
    const int64_t heads = Between(1, 3), m = Between(1, 120), k = Between(1, 70);
    const int64_t n = round == 0 ? 530 : Between(1, 100), width = Between(1, 70);
    RunnelBatchAxis in = {heads, 0, 0, m * n};
    RunnelBatchAxis out = {heads, m * n, 0, m * width};
    const RunnelOperand q = RandomMatrices(0, heads, m, k, in.a_stride);
    const RunnelOperand keys = RandomMatrices(1, heads, k, n, in.b_stride);
    const RunnelOperand v = RandomMatrices(4, heads, n, width, out.b_stride);
    const RunnelMatMul scores = {sizeof(RunnelMatMul), m, n, k, q, keys, n, 1, &in};
    const RunnelMatMul weighted_sum = {sizeof(RunnelMatMul), m, width, n, {}, v, width, 1, &out};
    offer.matmul = &scores;
    offer.weighted_sum = &weighted_sum;
    const auto weight = [](int64_t index) { return (index % 37 - 18) / 7.0F; };
    std::vector<float> seen(heads * m * n, NAN);
    host.finish = [&](const RunnelBlock& block) {
      for (int64_t i = 0; i < block.rows * n; ++i) {
        const int64_t index = (block.matmul * m + block.first_row) * n + i;
        float& score = static_cast<float*>(block.values)[i / n * block.row_stride + i % n];
        seen[index] = std::exchange(score, weight(index));
      }
    };
    Run(PrepareAttention, GetParam(), heads, m, width);
    for (const int64_t index : Sample(heads * m * n, k)) {
      const int64_t head = index / n / m;
      Sum sum;
      for (int64_t i = 0; i < k; ++i) {
        sum.Add(
            GetParam(),
            At(q, head * in.a_stride + index / n % m * q.row_stride + i * q.column_stride),
            At(keys, head * in.b_stride + i * keys.row_stride + index % n * keys.column_stride));
      }
      ASSERT_NEAR(seen[index], sum.value, 1e-6 * sum.size) << round;
    }
    for (const int64_t index : Sample(heads * m * width, n)) {
      const int64_t column = index / width / m * out.b_stride + index % width * v.column_stride;
      Sum sum;
      for (int64_t i = 0; i < n; ++i)
        sum.Add(GetParam(), weight(index / width * n + i), At(v, column + i * v.row_stride));
      ASSERT_TRUE(Holds(index, sum)) << round;
    }
  }
}

std::string NameOf(const testing::TestParamInfo<Arithmetic>& each) {
  return std::array{"F32", "Bf16x3", "Bf16", "Int8"}[static_cast<int>(each.param)];
}

INSTANTIATE_TEST_SUITE_P(Each, Offers,
                         testing::Values(Arithmetic::kF32, Arithmetic::kBf16x3, Arithmetic::kBf16,
                                         Arithmetic::kInt8),
                         NameOf);

}  // namespace
}  // namespace runnel::onednn
