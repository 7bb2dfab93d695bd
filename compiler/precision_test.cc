// What CompilerOptions::precision does to matmuls and convolutions.

#include <algorithm>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::Holds;

class Precisions : public test::CompilerFixture {
 protected:
  // Each is a single op, and large enough to be given to bfloat16 instructions.
  Outputs OneOfEachOp() {
    const Output x = Fed({4, 12, 12, 16});
    const Variable filter = Weight({3, 3, 16, 32});
    const Output y = ops::Conv2D(s, x, filter, {1, 1, 1, 1}, "SAME");
    Outputs values = Gradients(s, {y}, {x, filter}, {.upstream = {Fed(y.shape())}});
    values.insert(values.end(), {y, ops::BatchMatMulV2(s, x, Weight({16, 24})),
                                 ops::MatMul(s, Fed({70, 50}), Weight({50, 90}))});
    return values;
  }

  // Winograd's method would add as much error as bf16x3 has.
  Tensor In(const Output& y, CompilerOptions compiler) {
    compiler.disabled_passes.emplace_back("winograd");
    return Run({y}, {.compiler = compiler})[0];
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(Precisions);

TEST_P(Precisions, EmulationRoundsEachFactorToTheNearestEven) {
  const Output y =
      ops::MatMul(s, Fed(test::TensorOf({{1 + 0x1p-8}, {1 + 0x3p-8}})), {{1 + 0x1p-9}});
  EXPECT_TRUE(Holds(In(y, {Precision::kBf16, true}), {{1}, {1 + 0x1p-6}}));
  EXPECT_TRUE(Holds(In(y, {Precision::kBf16x3, true}),
                    {{1 + 0x1p-8 + 0x1p-9}, {1 + 0x3p-8 + 0x1p-9 + 0x1p-15}}));
}

// A bfloat16 is off by up to 2^-9 of its value, and a pair of them by up to 2^-18.
TEST_P(Precisions, EmulationHasTheErrorOfItsFormat) {
  for (const Output& y : OneOfEachOp()) {
    const Tensor exact = RunPlain({y})[0];
    const double coarse = test::RelativeError(In(y, {Precision::kBf16, true}), exact);
    const double fine = test::RelativeError(In(y, {Precision::kBf16x3, true}), exact);
    EXPECT_TRUE(coarse > 1e-3 && coarse < 4e-3) << y.name() << ": " << coarse;
    EXPECT_TRUE(fine > 1e-6 && fine < 1e-5) << y.name() << ": " << fine;
  }
}

// A provider multiplies floats where that is faster. Otherwise it differs from the emulation only
// in the order of its sums, by far less than either differs from float.
TEST_P(Precisions, OneDnnGivesWhatTheEmulationDoesOrBetter) {
  for (const Output& y : OneOfEachOp()) {
    const Tensor exact = RunPlain({y})[0];
    for (const Precision precision : {Precision::kBf16, Precision::kBf16x3}) {
      const Tensor result = In(y, {.precision = precision, .kernels = "onednn"});
      const double from_emulation = test::RelativeError(result, In(y, {precision, true}));
      EXPECT_LT(std::min(from_emulation, test::RelativeError(result, exact)), 1.5e-6) << y.name();
    }
  }
}

TEST_P(Precisions, AreFloatWhereNothingHasTheInstructions) {
#ifdef __x86_64__
  kernels = __builtin_cpu_supports("avx512bf16") ? "builtin" : "auto";
#endif
  for (const Output& y : OneOfEachOp()) {
    const Tensor in_float = In(y, {});
    for (const Precision precision : {Precision::kBf16, Precision::kBf16x3})
      EXPECT_TRUE(Holds(In(y, {.precision = precision}), in_float));
  }
}

TEST_P(Precisions, MixedTrainingKeepsItsWeightsInFloat) {
  const Output x = s.AsOutput(Random({32, 8}));
  const Variable w = Weight({8, 4});
  const Output loss =
      nn::MeanSquaredError(s, ops::MatMul(s, x, w), ops::MatMul(s, x, Random({8, 4})));
  const Operation step = training::Sgd({.learning_rate = 1}).Minimize(s, loss);
  const Session session = test::InitializedSession(s, {.compiler = {Precision::kBf16, true}});
  EXPECT_GT(*session.Fetch(loss)->scalar<float>(), 0.1);
  for (int i = 0; i < 200; ++i) ASSERT_OK(session.RunTarget(step));
  // Rounding both factors leaves a loss of a few millionths.
  EXPECT_LT(*session.Fetch(loss)->scalar<float>(), 1e-4);
  const Tensor weights = *session.Fetch(w);
  EXPECT_NE(test::Numbers(weights),
            test::Numbers(*weights.ConvertTo(DType::kBFloat16)->ConvertTo(DType::kFloat)));
}

}  // namespace
}  // namespace runnel
