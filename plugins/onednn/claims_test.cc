// Whole graphs with oneDNN as the provider, against the built-in kernels.

#include <algorithm>
#include <thread>

#include "runnel/testing/accuracy.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;

SessionOptions With(const char* kernels, Precision precision = Precision::kF32, int threads = 3) {
  // Winograd's method has an error of its own.
  return {
      .threads = threads,
      .compiler = {.precision = precision, .disabled_passes = {"winograd"}, .kernels = kernels}};
}

int64_t StepsOnOneDnn(const std::vector<StepProfile>& profile) {
  return std::ranges::count_if(profile, [](const StepProfile& step) {
    return step.kernel.provider == "onednn" && step.kernel.op.starts_with("_Claimed");
  });
}

class Claims : public testing::TestWithParam<Precision> {
 protected:
  Tensor Random(const Shape& shape, DType dtype = DType::kFloat, double low = -1, double high = 1) {
    return test::RandomTensor(dtype, shape, ++seed_, low, high);
  }
  Output Fed(const Tensor& value) {
    const Output placeholder = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
    feeds_.push_back({placeholder, value});
    return placeholder;
  }
  Output Fed(const Shape& shape) { return Fed(Random(shape)); }
  // With a NaN and both infinities, far apart.
  Output FedOddly(const Shape& shape) {
    Tensor value = Random(shape);
    const std::span<float> elements = *value.mutable_values<float>();
    elements.front() = NAN;
    elements[elements.size() / 2] = INFINITY;
    elements.back() = -INFINITY;
    return Fed(value);
  }
  Output Weight(const Shape& shape) {
    return ops::Const(s, Random(shape, DType::kFloat, -0.2, 0.2));
  }

  // Where the CPU would gain nothing, a lower precision runs as float, which passes too.
  void Compare(const Outputs& values, int64_t least_steps) {
    const double tolerance = std::array{2e-5, 1e-4, 4e-2}[static_cast<int>(GetParam())];
    std::vector<StepProfile> profile;
    const RunRequest request = {
        .feeds = feeds_, .fetches = {values.begin(), values.end()}, .profile = &profile};
    const std::vector<Tensor> expected = *test::NewSession(s, With("builtin")).Run(request);
    profile.clear();
    const std::vector<Tensor> actual =
        *test::NewSession(s, With("onednn", GetParam())).Run(request);
    EXPECT_GE(StepsOnOneDnn(profile), least_steps) << values[0].name();
    for (size_t i = 0; i < values.size(); ++i)
      EXPECT_TRUE(test::IsClose(actual[i], expected[i], tolerance)) << values[i].name();
    feeds_.clear();
  }

  const Scope s = Scope::NewRootScope();

 private:
  uint64_t seed_ = 0;
  std::vector<Feed> feeds_;
};

TEST_P(Claims, MatMulsWithPostOpsAndEpilogues) {
  const auto dense = [&](const Output& x, int64_t columns) {
    return ops::BiasAdd(s, ops::MatMul(s, x, Weight({x.shape().dim(1), columns})),
                        Weight({columns}));
  };
  Compare({ops::Relu(s, dense(FedOddly({101, 70}), 83))}, 1);
  Compare({ops::Relu6(s, ops::AddV2(s, dense(FedOddly({50, 64}), 300), Fed({50, 300})))}, 1);
  const Output y = dense(Fed({7, 130}), 129);
  Compare({ops::Mul(s, y, ops::Erf(s, y))}, 1);
  Compare({ops::Softmax(s, dense(Fed({150, 65}), 37))}, 1);
}

TEST_P(Claims, StridedMatMulsAndTheirGradients) {
  const Output a = Fed({3, 21, 2, 40});
  const Output b = Fed({2, 35, 40});
  const Output y = ops::BatchMatMulV2(s, ops::Transpose(s, a, {0, 2, 1, 3}), b, {.adj_y = true});
  Outputs values = Gradients(s, {y}, {a, b}, {.upstream = {Fed(y.shape())}});
  values.push_back(ops::Transpose(s, y, {0, 2, 1, 3}));
  Compare(values, 3);
}

TEST_P(Claims, Convolutions) {
  for (const int64_t stride : {1, 2}) {
    for (const auto [in, seen, out] :
         {std::array<int64_t, 3>{3, 3, 20}, {24, 24, 70}, {16, 8, 64}, {32, 8, 32}}) {
      const Output sums = ops::Conv2D(s, FedOddly({2, 11, 9, in}), Weight({3, 3, seen, out}),
                                      {1, stride, stride, 1}, "SAME");
      const Output scaled = ops::AddV2(s, ops::Mul(s, sums, Weight({out})), Weight({out}));
      Compare({ops::Relu(s, ops::AddV2(s, scaled, Fed(sums.shape())))}, 1);
    }
    const Output depthwise = ops::DepthwiseConv2dNative(
        s, FedOddly({2, 11, 9, 19}), Weight({3, 3, 19, 1}), {1, stride, stride, 1}, "SAME");
    Compare({ops::Relu6(s, ops::BiasAdd(s, depthwise, Weight({19})))}, 1);
  }
}

TEST_P(Claims, GradientsOfConvolutions) {
  for (const int64_t stride : {1, 2}) {
    const Output x = Fed({2, 10, 12, 16});
    const Output filter = Fed({3, 3, 16, 32});
    const Output y = ops::Conv2D(s, ops::Tanh(s, x), filter, {1, stride, stride, 1}, "SAME");
    Compare(Gradients(s, {y}, {x, filter}, {.upstream = {Fed(y.shape())}}), 2);
  }
}

TEST_P(Claims, AttentionWithAMask) {
  for (const int64_t length : {5, 33, 110}) {
    const auto heads = [&] { return ops::Transpose(s, Fed({2, length, 3, 24}), {0, 2, 1, 3}); };
    std::vector<double> mask(2 * length);
    mask[1] = mask.back() = -INFINITY;
    const Output queries = heads();
    const Output keys = heads();
    const Output scores = ops::AddV2(
        s, ops::Mul(s, ops::BatchMatMulV2(s, queries, keys, {.adj_y = true}), 0.2),
        Fed(test::FromNumbers(DType::kFloat, {int64_t{2}, int64_t{1}, int64_t{1}, length}, mask)));
    const Output mixed = ops::BatchMatMulV2(s, ops::Softmax(s, scores), heads());
    Compare({ops::Transpose(s, mixed, {0, 2, 1, 3})}, 1);
  }
}

// Without VNNI, only the depthwise one is oneDNN's.
TEST_P(Claims, IntegersWithZeroPointsThatAreFed) {
  if (GetParam() != Precision::kF32) GTEST_SKIP() << "they have one precision";
  const auto bytes = [&](DType dtype, const Shape& shape) {
    return dtype == DType::kUInt8 ? Random(shape, dtype, 0, 256) : Random(shape, dtype, -128, 128);
  };
  for (const DType a : {DType::kUInt8, DType::kInt8}) {
    for (const DType b : {DType::kUInt8, DType::kInt8}) {
      const auto scaled = [&](const char* op, const Shape& left, const Shape& right,
                              const Attrs& attrs) {
        const Output sums = s.Call(op,
                                   {Fed(bytes(a, left)), ops::Const(s, bytes(b, right)),
                                    Fed(bytes(a, {})), Fed(bytes(b, {right.dim(-1)}))},
                                   attrs)
                                .output(0);
        return ops::Relu(s,
                         ops::Mul(s, ops::Cast(s, sums, DType::kFloat), Weight({right.dim(-1)})));
      };
      const Attrs window = {{"strides", std::vector<int64_t>{1, 1, 1, 1}}, {"padding", "SAME"}};
      Compare({scaled("_IntegerMatMul", {53, 77}, {77, 90}, {}),
               scaled("_IntegerConv2D", {1, 7, 8, 10}, {3, 3, 10, 21}, window),
               scaled("_IntegerConv2D", {1, 7, 8, 24}, {3, 3, 1, 24}, window)},
              __builtin_cpu_supports("avx512vnni") ? 3 : 1);
    }
  }
}

// For floats the built-in kernels are faster, so a precision that is not used must not move a step.
TEST_P(Claims, AreChosenByCostOnlyForALowerPrecision) {
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::MatMul(s, x, Weight({384, 384}));
  std::vector<StepProfile> profile;
  const RunRequest request = {
      .feeds = {{x, Random({20, 384})}}, .fetches = {y}, .profile = &profile};
  const Tensor exact = test::NewSession(s, With("builtin")).Run(request)->at(0);
  profile.clear();
  const Tensor chosen = test::NewSession(s, With("auto", GetParam())).Run(request)->at(0);
  EXPECT_EQ(StepsOnOneDnn(profile), test::RelativeError(chosen, exact) > 1.5e-6 ? 1 : 0);
  if (GetParam() == Precision::kBf16 && __builtin_cpu_is("amd") &&
      __builtin_cpu_supports("avx512bf16")) {
    EXPECT_EQ(StepsOnOneDnn(profile), 1);
  }
}

TEST_P(Claims, ThreadsShareOnePackedWeightForAnyRows) {
  const Tensor initial = Random({96, 200});
  const Variable weights(s, "weights", initial);
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::Tanh(s, ops::MatMul(s, x, weights));
  const Session session = test::InitializedSession(s, With("onednn", GetParam(), 2));
  std::vector<std::pair<Tensor, Tensor>> cases;
  for (const int64_t rows : {1, 5, 48, 131}) {
    const Tensor input = Random({rows, int64_t{96}}, DType::kFloat, -0.1, 0.1);
    cases.emplace_back(input, *session.Fetch(y, {{x, input}}));
  }
  const auto repeat = [&] {
    for (int round = 0; round < 10; ++round) {
      for (const auto& [input, output] : cases)
        EXPECT_TRUE(test::Holds(session.Fetch(y, {{x, input}}), output));
    }
  };
  {
    const std::jthread first(repeat);
    const std::jthread second(repeat);
  }
  EXPECT_TRUE(test::Holds(session.Fetch(weights), initial));
}

std::string NameOf(const testing::TestParamInfo<Precision>& each) {
  return std::array{"F32", "Bf16x3", "Bf16"}[static_cast<int>(each.param)];
}

INSTANTIATE_TEST_SUITE_P(Each, Claims,
                         testing::Values(Precision::kF32, Precision::kBf16x3, Precision::kBf16),
                         NameOf);

}  // namespace
}  // namespace runnel
