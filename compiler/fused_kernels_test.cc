// The fused kernels at the sizes where their blocking changes, on each instruction set.

#include <algorithm>
#include <array>
#include <cmath>

#include "runnel/kernels/simd/gemm_tiles.h"
#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::Holds;

struct MatMulCase {
  int64_t m;
  int64_t k;
  int64_t n;
  bool transpose_a = false;
  bool transpose_b = false;
  // Whether b is a variable, and so is packed.
  bool is_weight = false;
};

class FusedKernels : public test::CompilerFixture {
 protected:
  // The reference is in doubles, which share no loop with floats.
  void ExpectMatMul(const MatMulCase& c) {
    SCOPED_TRACE(testing::Message() << c.m << "x" << c.k << "x" << c.n);
    // A Scope of its own spares each session the weights of the cases before.
    const Scope in = Scope::NewRootScope();
    std::vector<Feed> fed;
    const auto input = [&](const Shape& shape) {
      Output x = ops::Placeholder(in, DType::kFloat, {.shape = shape});
      fed.push_back({x, Random(shape)});
      return x;
    };
    const Output a = input(c.transpose_a ? Shape{c.k, c.m} : Shape{c.m, c.k});
    const Shape b_shape = c.transpose_b ? Shape{c.n, c.k} : Shape{c.k, c.n};
    const Output b = c.is_weight ? Variable(in, "b", Random(b_shape)).Read(in) : input(b_shape);
    const Output bias = input({c.n}), residual = input({c.m, c.n});
    const auto layer = [&](DType dtype) {
      const auto cast = [&](const Output& x) { return ops::Cast(in, x, dtype); };
      const Output sums = ops::MatMul(in, cast(a), cast(b),
                                      {.transpose_a = c.transpose_a, .transpose_b = c.transpose_b});
      // Post-ops, and then a fused loop whose slope is at least a half, so that it hides no error.
      const Output y = sums * (1 / std::sqrt(c.k)) + cast(bias) + cast(residual);
      return y + ops::Sin(in, y) * 0.5;
    };
    const Output y = layer(DType::kFloat), exact = layer(DType::kDouble);
    const Session session = test::InitializedSession(
        in, {.threads = static_cast<int>(Between(1, 3)), .compiler = {.kernels = kernels}});
    const Tensor expected = *session.Fetch(exact, fed)->ConvertTo(DType::kFloat);
    // A kernel may go through its weights in the other direction the second time. The first
    // result is kept, so that the second does not find it in its memory.
    std::array<std::vector<Tensor>, 2> runs;
    for (std::vector<Tensor>& actual : runs) {
      actual = *session.Run({.feeds = fed, .fetches = {y}, .profile = &profile});
      EXPECT_TRUE(Holds(actual[0], expected, 1e-5));
      EXPECT_EQ(StepsWith("_FusedMatMul"), 1);
    }
  }

  Output Pointwise(const Output& x, int64_t channels) {
    return ops::Conv2D(s, x, Weight({1, 1, x.shape().dim(3), channels}), {1, 1, 1, 1}, "SAME") +
           Weight({channels});
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(FusedKernels);

TEST(InstructionSets, AreAllThatTheCpuHas) {
#ifdef __x86_64__
  const int expected =
      1 + (__builtin_cpu_supports("avx2") ? 1 : 0) + (__builtin_cpu_supports("avx512vl") ? 1 : 0);
#else
  const int expected = 1;
#endif
  EXPECT_EQ(std::ssize(test::SupportedInstructionSets()), expected);
}

TEST_P(FusedKernels, HaveTheVectorsOfTheChosenInstructionSet) {
  EXPECT_EQ(simd::GetGemmTiles().lanes, GetParam().floats_per_vector);
}

// SSE2 has no fused multiply-add, so it rounds differently from the later sets. A kernel that kept
// the loops or the packed weights of an earlier session would give that session's bits.
TEST_P(FusedKernels, KeepNoLoopsFromAnotherInstructionSet) {
  const Output x = Fed({1, 24, 24, 32});
  const std::vector<int64_t> strides = {1, 1, 1, 1};
  const Output winograd = ops::Conv2D(s, x, Weight({3, 3, 32, 32}), strides, "SAME");
  const Output scores = ops::BatchMatMulV2(s, x, x, {.adj_y = true});
  const std::vector<std::pair<const char*, Output>> cases = {
      {"_FusedMatMul", ops::BatchMatMulV2(s, x, Weight({32, 40}))},
      {"_Attention", ops::BatchMatMulV2(s, ops::Softmax(s, scores), x)},
      {"_Convolution", ops::Conv2D(s, x, Weight({2, 2, 32, 8}), strides, "SAME")},
      {"_Convolution", ops::DepthwiseConv2dNative(s, x, Weight({3, 3, 32, 1}), strides, "SAME")},
      {"_Convolution", winograd},
      {"_FilterGradient", ops::Conv2DBackpropFilter(s, x, {3, 3, 32, 32}, x, strides, "SAME")},
      {"_Elementwise", ops::Exp(s, x * 3)}};
  std::vector<std::vector<double>> chosen;
  for (const auto& [op, y] : cases) {
    chosen.push_back(test::Numbers(Run({y})[0]));
    EXPECT_EQ(StepsWith(op), 1) << y.name();
  }
  const test::InstructionSet sse2 = test::SupportedInstructionSets().front();
  const test::ScopedInstructionSet baseline(sse2);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(test::Numbers(Run({cases[i].second})[0]) == chosen[i],
              GetParam().highway_target == sse2.highway_target)
        << cases[i].second.name();
  }
}

TEST_P(FusedKernels, MultiplyMatricesOfRandomSizes) {
  const auto size = [&](int64_t most) { return Between(1, Between(0, 2) == 0 ? 7 : most); };
  for (int round = 0; round < 48; ++round) {
    ExpectMatMul({.m = size(round % 7 == 0 ? 1500 : 90),
                  .k = size(round % 3 == 0 ? 1300 : 60),
                  .n = size(300),
                  .transpose_a = round % 2 == 1,
                  .transpose_b = round / 2 % 2 == 1,
                  .is_weight = round / 4 % 2 == 1});
  }
}

TEST_P(FusedKernels, MultiplyMatricesThatTakeEachPath) {
  // One or two rows stream weights that do not fit the cache.
  ExpectMatMul({.m = 1, .k = 600, .n = 530, .is_weight = true});
  ExpectMatMul({.m = 2, .k = 300, .n = 1100, .transpose_b = true, .is_weight = true});
  // Several blocks of rows, of depths and of columns.
  ExpectMatMul({.m = 1600, .k = 1030, .n = 20, .is_weight = true});
  ExpectMatMul({.m = 40, .k = 800, .n = 333});
  // A transposed left operand is copied, a block at a time.
  ExpectMatMul({.m = 1601, .k = 270, .n = 150, .transpose_a = true});
  // A long sum is made of sections.
  ExpectMatMul({.m = 3, .k = 140'001, .n = 5});
}

// With so few rows, threads would otherwise share out the columns.
TEST_P(FusedKernels, GiveASoftmaxInTheEpilogueWholeRows) {
  for (const int64_t rows : {6, 12, 30}) {
    const Output logits = ops::MatMul(s, Fed({rows, 64}), Weight({64, 512}));
    EXPECT_EQ(StepsOf({ops::Softmax(s, logits)}), Steps({"_FusedMatMul"})) << rows;
  }
}

TEST_P(FusedKernels, AttendOverAnyNumberOfQueriesAndKeys) {
  for (const auto& [queries, keys] :
       {std::array<int64_t, 2>{1, 33}, {7, 2}, {130, 129}, {61, 700}}) {
    const Output q = Fed({2, 3, queries, 20}), k = Fed({2, 3, keys, 20}), v = Fed({2, 3, keys, 9});
    const Output scores =
        ops::BatchMatMulV2(s, q, k, {.adj_y = true}) * 0.7 + Fed({2, 3, queries, keys});
    EXPECT_EQ(
        StepsOf({ops::BatchMatMulV2(s, ops::Softmax(s, scores + Fed({2, 1, 1, keys})), v)}).back(),
        "_Attention")
        << queries << " by " << keys;
  }
}

TEST_P(FusedKernels, WinogradMatchesTheDirectMethodForwardAndBackward) {
  constexpr int kRounds = 16;
  int64_t input_gradients = 0;
  for (int round = 0; round < kRounds; ++round) {
    const int64_t side = round % 3 == 0 ? 7 : 24;
    const int64_t channels = round % 3 == 0 ? 150 : 50;
    const Output x =
        Fed({Between(1, 3), Between(4, side), Between(4, side), Between(24, channels)});
    const Variable w = Weight({3, 3, x.shape().dim(3), Between(24, channels)});
    ops::Conv2DOptions options;
    if (round % 4 == 0)
      options.explicit_paddings = {0, 0, Between(0, 3), Between(0, 3), Between(0, 3), Between(0, 3),
                                   0, 0};
    const Output y =
        ops::Conv2D(s, x, w, {1, 1, 1, 1},
                    std::array{"EXPLICIT", "VALID", "SAME", "SAME"}[round % 4], options) *
            1.5 +
        Weight({w.shape().dim(3)});
    Outputs values = Gradients(s, {y}, {x, w}, {.upstream = {Fed(y.shape())}});
    values.push_back(round % 2 == 0 ? ops::Relu(s, y + Fed(y.shape())) : nn::Silu(s, y));
    StepsOf(values, {}, 2e-4);
    // An input's gradient is fused only for Winograd's method.
    input_gradients += StepsWith("_Convolution") - 1;
    // A filter that is fed is packed in each run.
    StepsOf({ops::Conv2D(s, x, Fed(w.shape()), {1, 1, 1, 1}, "SAME")}, {}, 2e-4);
    feeds.clear();
  }
  EXPECT_GT(input_gradients, kRounds / 2);
}

TEST_P(FusedKernels, ConvolveADilatedFilterDirectly) {
  const Output x = Fed({1, 24, 24, 32}), w = Fed({3, 3, 32, 32});
  for (const int64_t down : {1, 2}) {
    const std::vector<int64_t> dilations = {1, down, 3 - down, 1};
    EXPECT_EQ(StepsOf({ops::Conv2D(s, x, w, {1, 1, 1, 1}, "SAME", {.dilations = dilations})}),
              Steps({"_Convolution"}));
  }
}

TEST_P(FusedKernels, MultiplyADepthwiseWeightThatIsInfiniteByThePadding) {
  constexpr int64_t kSide = 5, kChannels = 16;
  Tensor filter = Random({3, 3, kChannels, 1});
  (*filter.mutable_values<float>())[0] = INFINITY;
  const Output x = Fed({1, kSide, kSide, kChannels});
  const std::vector<double> y =
      test::Numbers(Run({ops::DepthwiseConv2dNative(s, x, Fed(filter), {1, 1, 1, 1}, "SAME")})[0]);
  EXPECT_EQ(StepsWith("_Convolution"), 1);
  for (int64_t pixel = 0; pixel < kSide * kSide; ++pixel) {
    EXPECT_EQ(std::isnan(y[pixel * kChannels]), pixel < kSide || pixel % kSide == 0) << pixel;
    EXPECT_TRUE(std::isfinite(y[pixel * kChannels + 1])) << pixel;
  }
}

TEST_P(FusedKernels, RunADepthwiseBlockAsOneStep) {
  for (const auto& [batch, side, size, stride] : {std::array<int64_t, 4>{1, 61, 3, 1},
                                                  {2, 99, 3, 2},
                                                  {41, 9, 5, 1},
                                                  {3, 75, 5, 2},
                                                  {2, 40, 4, 1}}) {
    const Output x = Fed({batch, side, side + 1, int64_t{12}});
    const Output wide = size == 4 ? ops::Conv2D(s, x, Weight({3, 3, 12, 44}), {1, 1, 1, 1}, "SAME")
                                  : ops::Relu6(s, Pointwise(x, 44));
    const Output y = Pointwise(
        nn::Silu(s,
                 ops::DepthwiseConv2dNative(s, wide, Weight({size, size, int64_t{44}, int64_t{1}}),
                                            {1, stride, stride, 1}, "SAME")),
        12);
    EXPECT_EQ(StepsOf({stride == 1 ? y + x : y}), Steps({"_DepthwiseBlock"})) << side;
  }
}

// Threads share out the rows of the first two, and the columns of the last.
TEST_P(FusedKernels, ReduceAlongEachAxisWithinALoop) {
  for (const Shape& shape : {Shape{5003, 37}, Shape{70, 2100}, Shape{5, 40'003}}) {
    const Output y = ops::Square(s, Fed(shape) + Fed({shape.dim(1)}));
    EXPECT_EQ(StepsOf({ops::Mean(s, y, 0)}), Steps({"_Elementwise"})) << shape;
    EXPECT_EQ(StepsOf({ops::Mean(s, y, {0, 1})}), Steps({"_Elementwise"})) << shape;
    StepsOf({ops::Mean(s, y, 1), ops::Max(s, -y - 1, 1)});
  }
}

}  // namespace
}  // namespace runnel
