// What the host offers to providers, and what it does with their claims.

#include <algorithm>

#include "runnel/compiler/analysis/bids.h"
#include "runnel/testing/compiler_fixture.h"
#include "runnel/testing/reference_provider.h"

namespace runnel {
namespace {

using test::Holds;
using test::UseReferenceProvider;
using Fault = test::ReferenceProvider::Fault;

class Claims : public test::CompilerFixture {
 protected:
  Claims() { kernels = "auto"; }

  int64_t ClaimedSteps() const {
    return std::ranges::count_if(
        profile, [](const StepProfile& step) { return step.kernel.provider == "reference"; });
  }

  // With every division of the post-ops between the provider and the host.
  void ExpectClaimed(const Outputs& values, std::string_view op, int64_t steps = 1) {
    const std::vector<Tensor> expected = RunPlain(values);
    for (int taken = 0; taken <= 7; ++taken) {
      UseReferenceProvider(
          {.most_post_ops = taken, .packs = taken % 3 != 1, .works_in_place = taken % 2 == 1});
      const std::vector<Tensor> actual = Run(values);
      for (size_t i = 0; i < values.size(); ++i)
        EXPECT_TRUE(test::IsClose(actual[i], expected[i], 2e-5)) << values[i].name() << taken;
      EXPECT_EQ(StepsWith(op), steps) << values[0].name();
      EXPECT_EQ(ClaimedSteps(), steps) << values[0].name();
    }
  }

  Output WithAllPostOps(const Output& sums) {
    const Shape columns = {sums.shape().dim(-1)};
    return ops::Relu6(s, (sums + Weight(columns) - Weight(columns)) * Weight(columns) +
                             Weight(columns) + Fed(sums.shape()) + Weight(columns));
  }

  // Its value is computed, so that it shares its buffer with no constant, and can free it.
  Variable Owning(const Tensor& value) {
    std::vector<double> negated = test::Numbers(value);
    std::ranges::transform(negated, negated.begin(), std::negate());
    return {s, "w", ops::Neg(s, test::FromNumbers(DType::kFloat, value.shape(), negated))};
  }

  Output Attention() {
    const auto heads = [&](int64_t length) {
      return ops::Transpose(s, Fed({2, length, 3, 8}), {0, 2, 1, 3});
    };
    const Output scores = ops::BatchMatMulV2(s, heads(7), heads(11), {.adj_y = true});
    const Output weights = ops::Softmax(s, scores * 0.3 + Fed({2, 1, 1, 11}));
    return ops::Transpose(s, ops::BatchMatMulV2(s, weights, heads(11)), {0, 2, 1, 3});
  }

  // The result and both gradients.
  template <typename Convolve>
  Outputs WithGradients(const Shape& images, const Shape& filter_shape, const Convolve& convolve) {
    const Output x = Fed(images);
    const Variable filter = Weight(filter_shape);
    const Output y = convolve(x, filter);
    Outputs values = Gradients(s, {y}, {x, filter}, {.upstream = {Fed(y.shape())}});
    values.push_back(y);
    return values;
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Claims);

TEST_P(Claims, MatMulsKeepTheirViewsPostOpsAndEpilogues) {
  const auto dense = [&] { return ops::MatMul(s, Fed({14, 9}), Weight({9, 75})); };
  const Output shared = dense();
  const Output sliced = ops::Slice(s, Weight({12, 50}), {2, 5}, {9, 40});
  for (const Outputs& values : std::vector<Outputs>{
           {WithAllPostOps(dense())},
           {nn::Gelu(s, dense() + Weight({75}))},
           {ops::Softmax(s, dense() + Fed({14, 75}))},
           {shared, ops::Sin(s, shared)},
           {ops::MatMul(s, Fed({9, 6}), Weight({20, 9}),
                        {.transpose_a = true, .transpose_b = true})},
           {ops::MatMul(s, Fed({1, 9}), sliced)},
           {ops::Tanh(s, ops::BatchMatMulV2(s, Fed({2, 1, 6, 5}), Fed({3, 5, 7})))},
           {ops::Transpose(s, ops::BatchMatMulV2(s, Fed({3, 6, 5}), Weight({3, 5, 7})), {1, 0, 2}) +
            Fed({6, 3, 7})},
       }) {
    ExpectClaimed(values, "_ClaimedMatMul");
    EXPECT_EQ(std::ssize(profile) - StepsWith("Reshape"), 1) << values[0].name();
  }
}

TEST_P(Claims, AttentionIsOneStep) {
  ExpectClaimed({Attention()}, "_ClaimedAttention");
  EXPECT_EQ(std::ssize(profile) - StepsWith("Reshape"), 1);
}

TEST_P(Claims, ConvolutionsAndTheirGradientsAreOffered) {
  const auto dense = [&](int64_t stride, int64_t dilation, const char* padding) {
    return [=, this](const Output& x, const Variable& filter) -> Output {
      return ops::Conv2D(s, x, filter, {1, stride, 1, 1}, padding,
                         {.dilations = {1, 1, dilation, 1}});
    };
  };
  const auto depthwise = [&](const Output& x, const Variable& filter) -> Output {
    return ops::DepthwiseConv2dNative(s, x, filter, {1, 2, 2, 1}, "SAME");
  };
  for (const Outputs& values : {WithGradients({2, 6, 7, 3}, {3, 2, 3, 5}, dense(2, 2, "SAME")),
                                WithGradients({2, 5, 4, 6}, {2, 2, 2, 9}, dense(1, 1, "VALID")),
                                WithGradients({1, 5, 6, 16}, {3, 3, 16, 1}, depthwise),
                                WithGradients({2, 5, 4, 3}, {3, 2, 3, 2}, depthwise)})
    ExpectClaimed(values, "_ClaimedConvolution", 3);
  const Output y = dense(1, 1, "SAME")(Fed({2, 4, 3, 3}), Weight({3, 3, 3, 40}));
  ExpectClaimed({ops::Tanh(s, WithAllPostOps(y))}, "_ClaimedConvolution");
}

// The built-in kernel would run the input's gradient as a convolution with the filter reversed.
TEST_P(Claims, WinogradsMethodLeavesNoTrace) {
  UseReferenceProvider({});
  StepsOf(WithGradients({2, 18, 17, 16}, {3, 3, 16, 20}, [&](const Output& x, const Variable& w) {
    return ops::Conv2D(s, x, w, {1, 1, 1, 1}, "VALID");
  }));
  EXPECT_EQ(ClaimedSteps(), 3);
}

// The scales are powers of two, so that every order of the steps rounds alike.
TEST_P(Claims, IntegersKeepTheirZeroPointsScalesAndQuantization) {
  const auto numbers = [&](DType dtype, const Shape& shape) {
    const double low = dtype == DType::kUInt8 ? 0 : -128;
    return test::RandomTensor(dtype, shape, random(), low, low + 256);
  };
  const auto expect_exact = [&](const Output& y) {
    const Tensor expected = RunPlain({y})[0];
    for (int taken = 0; taken <= 8; ++taken) {
      UseReferenceProvider(
          {.most_post_ops = taken, .packs = taken % 3 != 1, .works_in_place = taken % 2 == 1});
      EXPECT_TRUE(Holds(Run({y})[0], expected)) << y.name() << taken;
      EXPECT_EQ(ClaimedSteps(), 1) << y.name();
    }
  };
  for (const DType dtype : {DType::kUInt8, DType::kInt8}) {
    const auto linear = [&](const char* op, const Output& x, double scale) {
      return s.Call(op, {x, ops::Const(s, scale, DType::kFloat), ops::Const(s, 9, dtype)})
          .output(0);
    };
    const auto multiply = [&](const char* op, const Shape& a, const Shape& b, const Attrs& attrs) {
      return s
          .Call(op,
                {Fed(numbers(dtype, a)), numbers(DType::kInt8, b), Fed(numbers(dtype, {})),
                 numbers(DType::kInt8, {b.dim(-1)})},
                attrs)
          .output(0);
    };
    const Output product = multiply("_IntegerMatMul", {7, 10}, {10, 45}, {});
    const Output convolution =
        multiply("_IntegerConv2D", {1, 4, 5, 4}, {3, 2, 2, 18},
                 {{"strides", std::vector<int64_t>{1, 1, 2, 1}}, {"padding", "SAME"}});
    for (const Output& products : {product, convolution}) {
      const Shape columns = {products.shape().dim(-1)};
      const Output sums = products + numbers(DType::kInt32, columns);
      const Output real = ops::Cast(s, sums, DType::kFloat) * 0x1p-12;
      const Output residual = linear("_Dequantize", Fed(numbers(dtype, sums.shape())), 0x1p-4);
      const Output rounded = linear("_Dequantize", linear("_Quantize", real, 0x1p-3), 0x1p-3);
      expect_exact(sums);
      expect_exact(real);
      expect_exact(linear("_Quantize", ops::Relu(s, rounded + residual), 0x1p-2));
      expect_exact(linear("_Quantize", ops::Abs(s, real), 0x1p-2));
    }
  }
}

TEST_P(Claims, ThePrecisionIsATermOfTheOffer) {
  UseReferenceProvider({});
  Outputs values =
      WithGradients({2, 5, 5, 8}, {2, 2, 8, 6}, [&](const Output& x, const Variable& w) {
        return ops::Conv2D(s, x, w, {1, 1, 1, 1}, "SAME");
      });
  values.push_back(ops::Relu(s, ops::MatMul(s, Fed({20, 30}), Weight({30, 10}))));
  for (const Precision precision : {Precision::kBf16, Precision::kBf16x3}) {
    const std::vector<Tensor> emulated =
        Run(values, {.use_plugins = false, .compiler = {precision, true}});
    const std::vector<Tensor> claimed = Run(values, {.compiler = {precision}});
    EXPECT_EQ(ClaimedSteps(), 4);
    for (size_t i = 0; i < values.size(); ++i)
      EXPECT_LT(test::RelativeError(claimed[i], emulated[i]), 5e-7) << values[i].name();
  }
}

TEST_P(Claims, GoElsewhereIfTheyAreDeclinedDearOrNotAllowed) {
  const Output y = ops::Relu(s, ops::MatMul(s, Fed({8, 30}), Weight({30, 20})));
  for (const test::ReferenceProvider& settings : {test::ReferenceProvider{.relative_cost = -1},
                                                  {.relative_cost = 1.01},
                                                  {.fault = Fault::kDeclinesToPrepare}}) {
    UseReferenceProvider(settings);
    EXPECT_EQ(StepsOf({y}).size(), 1);
    EXPECT_EQ(ClaimedSteps(), 0);
  }
  UseReferenceProvider({});
  EXPECT_EQ(StepsOf({y}, {.kernels = "builtin"}), Steps({"_FusedMatMul"}));
  StepsOf({y}, {.kernels = "onednn"});
  EXPECT_EQ(ClaimedSteps(), 0);
  Run({y}, {.use_plugins = false});
  EXPECT_EQ(ClaimedSteps(), 0);
  // Then the weights are read as they are, or packed all the same.
  StepsOf({y}, {.disabled_passes = {"weights"}});
  EXPECT_EQ(ClaimedSteps(), 1);
}

TEST_P(Claims, WeightsArePackedOnceForEachOfTheirValues) {
  const test::ReferenceCalls& calls = UseReferenceProvider({});
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 100}});
  const Tensor first = Random({100, 90});
  const Tensor second = Random({100, 90});
  const Variable w = Owning(first);
  const Output y = ops::MatMul(s, x, w);
  const Operation assign = w.Assign(s, second);
  {
    const Session session = test::InitializedSession(s);
    const auto expect_product_with = [&](const Tensor& weights) {
      const Scope eager = Scope::NewEagerScope({.use_plugins = false});
      for (const int64_t rows : {1, 3, 40}) {
        const Tensor input = Random({rows, 100});
        EXPECT_TRUE(
            Holds(ops::MatMul(eager, input, weights), *session.Fetch(y, {{x, input}}), 1e-5));
      }
    };
    expect_product_with(first);
    EXPECT_EQ(calls.packs, 1) << "runs of " << "_ClaimedPack";
    // The variable gave up its own buffer, and gets it back from the provider.
    EXPECT_EQ(calls.unpacks, 0);
    EXPECT_TRUE(Holds(session.Fetch(w), first));
    EXPECT_EQ(calls.unpacks, 1);
    ASSERT_OK(session.RunTarget(assign));
    expect_product_with(second);
    EXPECT_EQ(calls.packs, 2);
  }
  EXPECT_EQ(calls.live_states, 0);
}

TEST_P(Claims, AVariableIsKeptIfOnlyPartOfItIsPacked) {
  const test::ReferenceCalls& calls = UseReferenceProvider({});
  const Tensor value = Random({120, 90});
  const Variable w = Owning(value);
  const Output y = ops::MatMul(s, Fed({2, 100}), ops::Slice(s, w, {0, 0}, {100, 90}));
  const Session session = test::InitializedSession(s);
  ASSERT_OK(session.Fetch(y, feeds));
  EXPECT_TRUE(Holds(session.Fetch(w), value));
  EXPECT_EQ(calls.unpacks, 0);
}

TEST_P(Claims, AVariableThatTheRunWritesIsNotPacked) {
  const test::ReferenceCalls& calls = UseReferenceProvider({});
  const Output y = ops::MatMul(s, Fed({6, 100}), Weight({100, 90}));
  const Output loss = nn::MeanSquaredError(s, y, Fed({6, 90}));
  const Operation step = training::Sgd({.learning_rate = 1}).Minimize(s, loss);
  std::vector<Tensor> losses;
  for (const bool use_plugins : {false, true}) {
    const Session session = test::InitializedSession(s, {.use_plugins = use_plugins});
    for (int i = 0; i < 3; ++i) ASSERT_OK(session.RunTarget(step, feeds));
    EXPECT_EQ(calls.packs, 0);
    losses.push_back(*session.Fetch(loss, feeds));
  }
  EXPECT_TRUE(Holds(losses[1], losses[0], 1e-5));
}

TEST_P(Claims, AProvidersFaultsAreReported) {
  const Output y = ops::Relu(s, ops::MatMul(s, Fed({8, 30}), Weight({30, 20})));
  for (const auto& [fault, message] : std::map<Fault, std::string>{
           {Fault::kClaimsTooMuch, "the plugin reference claims"},
           {Fault::kFailsToPrepare, "cannot prepare"},
           {Fault::kFailsToPack, "cannot pack"},
           {Fault::kFailsToRun, "cannot run"},
           {Fault::kSkipsABlock, "gave 60 elements to finish, not 160"},
           {Fault::kOverrunsTheResult, "an invalid block"},
       }) {
    UseReferenceProvider({.fault = fault});
    EXPECT_ERROR(kInternal, message, test::InitializedSession(s).Fetch(y, feeds));
  }
}

// Its cost is that many hundredths of the built-in kernel's, for one row and for more.
template <int ForOneRow, int ForMore = ForOneRow, int ToPrepare = 0>
Provider Bidder(const std::string& name) {
  RunnelProviderDef def = {};
  def.claim = [](const RunnelOffer* offer, RunnelClaim* claim) {
    claim->cost = offer->builtin_cost * ((offer->matmul->m == 1 ? ForOneRow : ForMore) / 100.0);
    claim->preparation_cost = offer->builtin_cost * ToPrepare;
    return true;
  };
  return {name, KernelSource::kUserPlugin, def};
}

TEST(Bids, AreRankedByCostAndForWeightsAlikeInEveryBatch) {
  const std::array all = {Bidder<100>("tie"),         Bidder<101>("dear"),
                          Bidder<100>("later_tie"),   Bidder<150, 50>("for_many"),
                          Bidder<30, 400>("for_one"), Bidder<90, 90, 1000>("slow_to_prepare")};
  std::vector<const Provider*> providers(all.size());
  std::ranges::transform(all, providers.begin(), [](const Provider& each) { return &each; });
  const auto ranking = [&](int64_t rows, bool b_is_constant) {
    fused::Offer offer;
    RunnelMatMul& matmul = offer.matmuls[0];
    matmul.a.dtype = RUNNEL_FLOAT;
    matmul.m = rows;
    matmul.n = matmul.k = 64;
    offer.matmul = &matmul;
    offer.b_is_constant = b_is_constant;
    offer.builtin_cost = 1000;
    std::string names;
    for (const Provider* each : passes::RankByCost(providers, offer)) names += each->name + " ";
    return names;
  };
  EXPECT_EQ(ranking(1, false), "for_one tie later_tie ");
  EXPECT_EQ(ranking(50, false), "for_many tie later_tie ");
  for (const int64_t rows : {1, 50}) EXPECT_EQ(ranking(rows, true), "for_many tie later_tie ");
}

}  // namespace
}  // namespace runnel
