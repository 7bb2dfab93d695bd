// oneDNN's kernels for single ops against the portable ones.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Ints = std::vector<int64_t>;

// Leaves each op to the kernels for single ops.
const CompilerOptions kUnfused = {
    .disabled_passes = {"winograd", "convolution_gradients", "matmuls", "claims"}};

// The parameter says whether some numbers are NaN or infinite.
class OneDnnTest : public testing::TestWithParam<bool> {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Output Fed(const Tensor& value) {
    const Output placeholder = ops::Placeholder(s, value.dtype(), {.shape = value.shape()});
    feeds_.push_back({placeholder, value});
    return placeholder;
  }
  Output Random(const Shape& shape) {
    Tensor value = test::RandomTensor(DType::kFloat, shape, random_());
    const std::span<float> elements = *value.mutable_values<float>();
    // The first and the last are at the borders of an image.
    for (int64_t count = has_odd_values ? Between(-2, 3) : 0; count > 0; --count) {
      const int64_t last = std::ssize(elements) - 1;
      elements[Between(0, 1) == 0 ? Between(0, last) : Between(0, 1) * last] =
          std::array{NAN, INFINITY, -INFINITY}[Between(0, 2)];
    }
    return Fed(value);
  }

  // Compares `y` and its gradients, and counts by op those that oneDNN computed. Returns `y`.
  Tensor Compare(const Output& y, const std::vector<Output>& xs) {
    std::vector<Output> outputs = Gradients(s, {y}, xs, {.upstream = {Random(y.shape())}});
    outputs.push_back(y);
    std::vector<KernelUse> uses;
    const RunRequest request = {
        .feeds = feeds_, .fetches = {outputs.begin(), outputs.end()}, .kernels_used = &uses};
    const std::vector<Tensor> portable = *test::NewSession(s, {.use_plugins = false}).Run(request);
    for (const KernelUse& use : uses) EXPECT_EQ(use.provider, "portable");
    const std::vector<Tensor> fast =
        *test::NewSession(s, {.threads = static_cast<int>(Between(1, 4)), .compiler = kUnfused})
             .Run(request);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(Holds(fast[i], portable[i], 1e-4))
          << outputs[i].name() << " of " << y.operation().input(0).shape();
    }
    for (const KernelUse& use : uses) on_onednn[use.op] += use.provider == "onednn";
    feeds_.clear();
    return fast.back();
  }

  const Scope s = Scope::NewRootScope();
  const bool has_odd_values = GetParam();
  std::map<std::string, int> on_onednn;

 private:
  std::mt19937_64 random_{7};
  std::vector<Feed> feeds_;
};

TEST_P(OneDnnTest, MatMul) {
  int large = 0;
  for (int round = 0; round < 40; ++round) {
    const bool ta = round % 2 == 1;
    const bool tb = round / 2 % 2 == 1;
    const auto size = [&] { return Between(0, 4) == 0 ? 1 : Between(2, 150); };
    const int64_t m = size(), n = size(), k = size();
    // Of the matmul and its two gradients, those whose result is not thin.
    const auto is_wide = [](int64_t rows, int64_t columns) { return rows >= 32 && columns > 1; };
    if (m * n * k >= 16384) {
      large += is_wide(m, n) + (ta ? is_wide(k, m) : is_wide(m, k)) +
               (tb ? is_wide(n, k) : is_wide(k, n));
    }
    const Output a = Random(ta ? Shape{k, m} : Shape{m, k});
    const Output b = Random(tb ? Shape{n, k} : Shape{k, n});
    Compare(ops::MatMul(s, a, b, {.transpose_a = ta, .transpose_b = tb}), {a, b});
  }
  EXPECT_GT(large, 30);
  EXPECT_EQ(on_onednn["MatMul"], large);
}

TEST_P(OneDnnTest, BatchedMatMulsBroadcast) {
  // oneDNN leaves the first to the portable kernel, as too small.
  for (const int64_t columns : {16, 160}) {
    const Output ones = Fed(test::FromNumbers(DType::kFloat, {13, 1, 3, 4}, std::vector(156, 1.0)));
    const Output product = ops::BatchMatMulV2(s, ones, ops::Fill(s, {int64_t{4}, columns}, 1.0));
    EXPECT_TRUE(Holds(Compare(product, {}), test::FromNumbers(DType::kFloat, {13, 1, 3, columns},
                                                              std::vector(39 * columns, 4.0))));
  }
  EXPECT_EQ(on_onednn["BatchMatMulV2"], 1);

  constexpr int kRounds = 60;
  for (int round = 0; round < kRounds; ++round) {
    const Ints batch = {Between(2, 3), Between(2, 4), Between(2, 3)};
    const auto operand = [&](int64_t rows, int64_t columns, bool adjoint) {
      Shape shape;
      for (const int64_t size : std::span(batch).last(Between(0, 3)))
        shape.Append(Between(0, 2) == 0 ? 1 : size);
      shape.Append(adjoint ? columns : rows);
      shape.Append(adjoint ? rows : columns);
      return Random(shape);
    };
    const bool ta = round % 2 == 1;
    const bool tb = round / 2 % 2 == 1;
    const int64_t m = Between(32, 50), n = Between(20, 40), k = Between(30, 50);
    const Output a = operand(m, k, ta);
    Compare(ops::BatchMatMulV2(s, a, operand(k, n, tb), {.adj_x = ta, .adj_y = tb}), {});
  }
  EXPECT_GT(on_onednn["BatchMatMulV2"], kRounds / 2);
}

TEST_P(OneDnnTest, GroupedConvolution) {
  constexpr int kRounds = 30;
  for (int round = 0; round < kRounds; ++round) {
    const int64_t groups = Between(2, 4);
    const Output w = Random({Between(1, 3), Between(1, 3), Between(1, 9), groups * Between(1, 9)});
    const Output x =
        Random({Between(1, 3), Between(5, 11), Between(5, 11), groups * w.shape().dim(2)});
    Compare(ops::Conv2D(s, x, w, {1, Between(1, 2), Between(1, 2), 1}, "SAME"), {x, w});
  }
  EXPECT_GT(on_onednn["Conv2D"], kRounds / 2);
}

TEST_P(OneDnnTest, Convolution) {
  constexpr int kRounds = 90;
  for (int round = 0; round < kRounds; ++round) {
    const Output x = Random(
        {Between(1, 4), Between(9, 17), Between(9, 17), Between(0, 2) == 0 ? 1 : Between(2, 35)});
    const Output w = Random({Between(1, 5), Between(1, 5), x.shape().dim(3), Between(1, 35)});
    const char* padding = std::array{"SAME", "VALID", "EXPLICIT"}[round % 3];
    ops::Conv2DOptions options;
    if (round % 3 == 2)
      options.explicit_paddings = {0, 0, Between(0, 3), Between(0, 3), Between(0, 3), Between(0, 3),
                                   0, 0};
    if (round % 4 == 0) options.dilations = {1, Between(1, 2), Between(1, 2), 1};
    Compare(ops::Conv2D(s, x, w, {1, Between(1, 3), Between(1, 3), 1}, padding, options), {x, w});
  }
  // oneDNN may decline a few unusual cases, depending on the CPU.
  for (const char* op : {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"})
    EXPECT_GT(on_onednn[op], kRounds / 2) << op;
}

TEST_P(OneDnnTest, Pooling) {
  constexpr int kRounds = 40;
  for (int round = 0; round < kRounds; ++round) {
    const Shape shape = {Between(1, 3), Between(4, 13), Between(4, 13), Between(1, 40)};
    const Ints size = {1, Between(1, 4), Between(1, 4), 1};
    const Ints strides = {1, Between(1, 3), Between(1, 3), 1};
    const char* padding = round % 2 == 0 ? "SAME" : "VALID";
    // Few distinct values, so that windows have ties.
    const Output tied = Fed(
        test::FromNumbers(DType::kFloat, shape,
                          test::Numbers(test::RandomTensor(DType::kInt32, shape, round, -3, 3))));
    Compare(ops::MaxPool(s, tied, size, strides, padding), {tied});
    const Output any = Random(shape);
    Compare(ops::MaxPool(s, any, size, strides, padding), {any});
    const Output x = Random(shape);
    Compare(ops::AvgPool(s, x, size, strides, padding), {x});
  }
  for (const char* op : {"AvgPool", "AvgPoolGrad"}) EXPECT_GT(on_onednn[op], kRounds / 2) << op;
}

TEST_P(OneDnnTest, StridedPointwiseConvolution) {
  constexpr int kRounds = 60;
  for (int round = 0; round < kRounds; ++round) {
    const Ints strides = {1, Between(1, 3), Between(2, 3), 1};
    const Output x = Random({Between(1, 3), strides[1] * Between(2, 6), strides[2] * Between(2, 6),
                             round % 2 == 0 ? Between(1, 20) : 8 * Between(2, 5)});
    const Output w = Random({int64_t{1}, int64_t{1}, x.shape().dim(3), Between(1, 35)});
    Compare(ops::Conv2D(s, x, w, strides, "VALID"), {x, w});
  }
  for (const char* op : {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"})
    EXPECT_GT(on_onednn[op], kRounds / 2) << op;
}

// Large enough that a write past the scratch memory would not go unnoticed.
TEST_P(OneDnnTest, StridedPointwiseConvolutionOfFewChannels) {
  for (const int channels : {1, 3, 8, 15, 16, 17, 24}) {
    const Output x = Random({1, 96, 96, channels});
    const Output w = Random({1, 1, channels, 4});
    Compare(ops::Conv2D(s, x, w, {1, 2, 2, 1}, "VALID"), {x, w});
  }
  EXPECT_GT(on_onednn["Conv2DBackpropFilter"], 0);
}

TEST_P(OneDnnTest, DepthwiseConvolution) {
  constexpr int kRounds = 40;
  for (int round = 0; round < kRounds; ++round) {
    const Output x = Random({Between(1, 3), Between(5, 11), Between(5, 11), Between(2, 40)});
    const Output w = Random({Between(1, 5), Between(1, 5), x.shape().dim(3), 1 + round % 5 / 4});
    const int64_t stride = Between(1, 2);
    Compare(ops::DepthwiseConv2dNative(s, x, w, {1, stride, stride, 1}, "SAME"), {x, w});
  }
  EXPECT_GT(on_onednn["DepthwiseConv2dNative"], kRounds / 2);
}

TEST_P(OneDnnTest, LeavesEmptyTensorsAndOtherTypesToThePortableKernels) {
  const Output none = Fed(*Tensor::Zeros(DType::kFloat, {0, 5, 5, 2}));
  const Output w = Random({3, 3, 2, 4});
  Compare(ops::Conv2D(s, none, w, {1, 1, 1, 1}, "SAME"), {none, w});
  EXPECT_EQ(on_onednn["Conv2D"] + on_onednn["Conv2DBackpropFilter"], 0);

  // Large enough that oneDNN would take it in float.
  const Output doubles = Fed(test::RandomTensor(DType::kDouble, {64, 64}, 0));
  const Output product = ops::MatMul(s, doubles, doubles);
  Compare(product, {});
  EXPECT_EQ(on_onednn.at("MatMul"), 0);
}

INSTANTIATE_TEST_SUITE_P(Values, OneDnnTest, testing::Bool(),
                         [](const auto& each) { return each.param ? "NotFinite" : "Finite"; });

TEST(OneDnn, TrainsAConvolutionalNetworkLikeThePortableKernels) {
  const Scope s = Scope::NewRootScope();
  const Output images = ops::Const(s, test::RandomTensor(DType::kFloat, {16, 12, 12, 1}, 1));
  const Output labels = ops::Const(s, test::RandomTensor(DType::kInt32, {16}, 2, 0, 10));
  const Variable filter(s, "filter", test::RandomTensor(DType::kFloat, {3, 3, 1, 8}, 3, -0.3, 0.3));
  const Variable weights(s, "weights", test::RandomTensor(DType::kFloat, {288, 10}, 4, -0.1, 0.1));
  const Output features = ops::Relu(s, ops::Conv2D(s, images, filter, {1, 1, 1, 1}, "SAME"));
  const Output pooled = ops::MaxPool(s, features, {1, 2, 2, 1}, {1, 2, 2, 1}, "VALID");
  const Output logits = ops::MatMul(s, ops::Reshape(s, pooled, {16, -1}), weights);
  const Output loss =
      ops::Mean(s, ops::SparseSoftmaxCrossEntropyWithLogits(s, logits, labels).loss, 0);
  const Operation step = training::Momentum({.learning_rate = 0.05}).Minimize(s, loss);

  std::vector<std::vector<Tensor>> trained;
  for (const bool use_plugins : {false, true}) {
    const Session session =
        test::InitializedSession(s, {.use_plugins = use_plugins, .compiler = kUnfused});
    std::vector<KernelUse> uses;
    for (int i = 0; i < 30; ++i) ASSERT_OK(session.Run({.targets = {step}, .kernels_used = &uses}));
    // The convolution, and the gradients of both weights. The other matmuls have too few rows.
    EXPECT_EQ(std::ranges::count(uses, "onednn", &KernelUse::provider), use_plugins ? 3 : 0);
    trained.push_back(*session.Run({.fetches = {loss, filter, weights}}));
    EXPECT_LT(*trained.back()[0].scalar<float>(), 0.1);
  }
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Holds(trained[1][i], trained[0][i], 1e-4));
}

// The sanitizers cannot live under a limit on the address space.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// Ends with 0 after the right answer, or 1 after RESOURCE_EXHAUSTED.
[[noreturn]] void ConvolveWith(rlim_t spare_bytes) {
  const Scope s = Scope::NewEagerScope({.threads = 1});
  const Output images = ops::Fill(s, {2, 37, 41, 24}, 1.0F);
  const Output filter = ops::Fill(s, {3, 3, 24, 40}, 1.0F);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit = {pages * 4096 + spare_bytes, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
  const Output y = ops::Conv2D(s, images, filter, {1, 1, 1, 1}, "VALID");
  if (y.ok()) _exit(y.tensor()->values<float>()->back() == 3 * 3 * 24 ? 0 : 2);
  _exit(y.status().code() == StatusCode::kResourceExhausted ? 1 : 2);
}

TEST(OneDnnDeathTest, RunningOutOfMemoryIsAStatus) {
  int exhausted = 0;
  const auto is_orderly = [&](int status) {
    exhausted += WIFEXITED(status) && WEXITSTATUS(status) == 1;
    return WIFEXITED(status) && WEXITSTATUS(status) < 2;
  };
  for (rlim_t spare = 1 << 16; spare < 64 << 20; spare += spare / 2)
    EXPECT_EXIT(ConvolveWith(spare), is_orderly, "") << spare;
  EXPECT_GT(exhausted, 0);
  EXPECT_EXIT(ConvolveWith(256 << 20), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace runnel
