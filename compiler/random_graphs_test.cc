// Seeded random graphs give the same results optimized and not, with their gradients and updates.

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "runnel/compiler/passes.h"
#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using Ints = std::vector<int64_t>;
using Outputs = std::vector<Output>;

class RandomGraph {
 public:
  // With `has_odd_values`, its first input has a NaN or an infinity, and some constants cancel.
  RandomGraph(uint64_t seed, bool has_odd_values) : random_(seed), has_odd_values_(has_odd_values) {
    Shape shape;
    for (int64_t rank = Between(2, 4); rank > 0; --rank)
      shape.Append(rank == 1 ? Width() : Between(1, 7));
    values_ = {has_odd_values ? Odd(Fed(shape)) : Fed(shape)};
    for (int64_t count = Between(4, 22); count > 0; --count) {
      const Output y = Step(Between(0, 3) == 0 ? Any() : values_.back());
      EXPECT_OK(s.status());
      if (y.shape().rank() > 0 && y.shape().rank() <= 5 && y.shape().num_elements() <= 8192)
        values_.push_back(y);
    }
    request.fetches = {values_.back(), Any()};
    if (seed % 2 == 0) Train();
  }

  const Scope s = Scope::NewRootScope();
  RunRequest request;

 private:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool Coin() { return Between(0, 1) == 0; }
  int64_t Width() { return std::array{1, 3, 8, 16, 20, 37}[Between(0, 5)]; }
  Output Any() { return values_[Between(0, std::ssize(values_) - 1)]; }
  Tensor Numbers(const Shape& shape, double bound = 1) {
    return test::RandomTensor(DType::kFloat, shape, random_(), -bound, bound);
  }
  static Ints DimsOf(const Output& x) {
    const Shape shape = x.shape();
    return {shape.dims().begin(), shape.dims().end()};
  }

  Output Fed(const Shape& shape, double bound = 1) {
    Output x = ops::Placeholder(s, DType::kFloat, {.shape = shape});
    request.feeds.push_back({x, Numbers(shape, bound)});
    return x;
  }

  // Replaces an element with NaN or an infinity. A huge number would make the rounding of later
  // sums huge too, so exactness_test.cc has those.
  Output Odd(const Output& x) {
    std::vector<double> marks(x.shape().num_elements());
    marks[Between(0, std::ssize(marks) - 1)] = 1;
    const Output mask = ops::Placeholder(s, DType::kBool, {.shape = x.shape()});
    request.feeds.push_back({mask, test::FromNumbers(DType::kBool, x.shape(), marks)});
    const float odd = std::array{NAN, INFINITY, -INFINITY}[Between(0, 2)];
    return ops::SelectV2(s, mask, odd, x);
  }

  // What each gives hardly depends on the last bits of x, but does on the order of its steps.
  Output Cancelling(const Output& x) {
    switch (Between(0, 3)) {
      case 0:
        return ((x + 1e30) - 1e30) + 0.5;
      case 1:
        return x * 1e30 * 1e-30 * 1e-30 * 1e30;
      case 2:
        return ops::Log(s, (x * 0 + 1 - 1) + 1e-9) * 0.05;
      default:
        return ops::Tanh(s, (x + 1e10) * INFINITY);
    }
  }

  Output Weight(const Ints& dims, int64_t fan = 1) {
    const double bound = 1.5 / std::sqrt(static_cast<double>(fan));
    if (Between(0, 2) == 0)
      return Coin() ? Fed(Shape(dims), bound) : s.AsOutput(Numbers(Shape(dims), bound));
    return variables_.emplace_back(s, "w", Numbers(Shape(dims), bound)).Read(s);
  }

  // An earlier value of that shape, or a new one that broadcasts to it.
  Output Partner(const Output& x) {
    for (int tries = 0; tries < 3; ++tries) {
      if (Output other = Any(); other.shape() == x.shape()) return other;
    }
    Ints dims = DimsOf(x);
    dims.erase(dims.begin(), dims.end() - Between(0, std::ssize(dims)));
    for (int64_t& size : dims) size = Between(0, 3) == 0 ? 1 : size;
    return Weight(dims);
  }

  Output Elementwise(const Output& x) {
    switch (Between(0, 13)) {
      case 0:
        return nn::Tanh(s, x);
      case 1:
        return nn::Relu(s, x);
      case 2:
        return nn::Gelu(s, x);
      case 3:
        return ops::LeakyRelu(s, x);
      case 4:
        return ops::Minimum(s, ops::Relu6(s, x * 4), 2.5);
      case 5:
        return x * Partner(x);
      case 6:
        return Coin() ? x - Partner(x) : Partner(x) - x;
      case 7:
        return x / (ops::Square(s, Partner(x)) + 1);
      case 8:
        return ops::SelectV2(s, Fed(Partner(x).shape()) > 0, x, Partner(x));
      case 9:
        return ops::Cast(s, ops::Sigmoid(s, ops::Cast(s, x, DType::kDouble)), DType::kFloat);
      case 10:
        return ops::AddN(s, {x, -(-x) * 1, ops::BroadcastTo(s, Partner(x), DimsOf(x))}) * 0.3;
      case 11:
        return x.shape().rank() > 1 ? ops::BiasAdd(s, x, Weight({x.shape().dim(-1)})) : x;
      default:
        return x + Partner(x);
    }
  }

  Output Reduce(const Output& x) {
    const int64_t rank = x.shape().rank();
    Ints axes(Between(1, rank));
    std::iota(axes.begin(), axes.end(), Between(0, rank - std::ssize(axes)));
    Output mean = ops::Mean(s, x, axes, {.keep_dims = true});
    switch (Between(0, 5)) {
      case 0:
        return ops::Softmax(s, x);
      case 1:
        return (x - mean) * ops::Rsqrt(s, ops::Mean(s, ops::SquaredDifference(s, x, mean), axes,
                                                    {.keep_dims = true}) +
                                              0.3);
      case 2:
        return x - ops::StopGradient(s, ops::Max(s, x, axes, {.keep_dims = true}));
      case 3:
        return ops::Sum(s, x, axes) * 0.1;
      case 4:
        return x * ops::Mean(s, ops::Reshape(s, x, {-1}), 0);
      default:
        return mean;
    }
  }

  Output Rearrange(const Output& x) {
    Ints dims = DimsOf(x);
    const int64_t axis = Between(0, std::ssize(dims) - 1);
    Ints order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    switch (Between(0, 7)) {
      case 0:
        return ops::Reshape(s, x, {int64_t{-1}, dims.back()});
      case 1:
        return dims.back() % 4 == 0
                   ? ops::Reshape(s, x, {int64_t{-1}, int64_t{2}, int64_t{2}, dims.back() / 4})
                   : ops::ExpandDims(s, x, axis);
      case 2:
        return ops::Unpack(s, x, dims[axis], {.axis = axis})[Between(0, dims[axis] - 1)];
      case 3: {
        if (dims[axis] % 2 != 0) return ops::ConcatV2(s, {x, x * 0.5}, axis);
        const Outputs halves = ops::Split(s, axis, x, 2);
        return ops::Sigmoid(s, halves[0]) * halves[1];
      }
      case 4:
        return x[Slice{.begin = dims[0] / 2, .step = Coin() ? 2 : -1}];
      default:
        std::swap(order[axis], order[Between(0, std::ssize(dims) - 1)]);
    }
    return ops::Transpose(s, x, order);
  }

  Output Multiply(const Output& x) {
    Ints dims = DimsOf(x);
    if (dims.size() < 2) return ops::ExpandDims(s, x, 0);
    const int64_t depth = dims.back();
    const int64_t width = Width();
    switch (Between(0, 4)) {
      case 0:
        return ops::BatchMatMulV2(
            s, ops::Softmax(s, ops::BatchMatMulV2(s, x, x, {.adj_y = true}) * 0.1), x);
      case 1:
        return ops::BatchMatMulV2(s, x, nn::Tanh(s, x), {.adj_x = true}) *
               (1.0 / static_cast<double>(dims[dims.size() - 2]));
      case 2:
        return ops::Einsum(s, {x, Weight({2, depth, width}, depth)},
                           Coin() ? "...ab,hbc->...hac" : "...ab,hbc->...cha");
      case 3:
        return ops::BatchMatMulV2(s, x, Weight({width, depth}, depth), {.adj_y = true});
      default:
        return ops::BatchMatMulV2(s, x, Weight({depth, width}, depth));
    }
  }

  Output Convolve(Output x) {
    if (x.shape().rank() > 4) return x;
    while (x.shape().rank() < 4) x = ops::ExpandDims(s, x, 0);
    const int64_t channels = x.shape().dim(3);
    const int64_t size = Coin() ? 3 : Between(1, 5);
    const int64_t stride = Between(0, 2) == 0 ? 2 : 1;
    const char* padding = Coin() ? "SAME" : "VALID";
    if (padding[0] == 'V') x = ops::Pad(s, x, {{0, 0}, {2, 2}, {1, 3}, {0, 0}});
    const Ints dilations = {1, 1, padding[0] == 'S' && stride == 1 ? Between(1, 2) : 1, 1};
    if (Between(0, 2) == 0)
      return ops::DepthwiseConv2dNative(s, x, Weight({size, size, channels, 1}, size * size),
                                        {1, stride, stride, 1}, padding, {.dilations = dilations});
    return ops::Conv2D(s, x,
                       Weight({size, Coin() ? size : 1, channels, Width()}, size * size * channels),
                       {1, stride, stride, 1}, padding, {.dilations = dilations});
  }

  // The pass "transposes" then moves the transposes through the steps around it.
  Output ConvolveChannelsFirst(const Output& x) {
    if (x.shape().rank() != 4) return Convolve(x);
    return ops::Transpose(s, Convolve(ops::Transpose(s, x, {0, 2, 3, 1})), {0, 3, 1, 2});
  }

  Output Repeat(const Output& x) {
    const Output gain = Partner(x);
    const Output count = Coin() ? s.AsOutput(Between(0, 3), DType::kInt32)
                                : ops::Cast(s, Fed({}) + 2, DType::kInt32);
    const Outputs results = ops::While(
        s, {0, x}, [&](const Scope&, const Outputs& v) { return v[0] < count; },
        [&](const Scope& in, const Outputs& v) {
          return Outputs{v[0] + 1, nn::Tanh(in, v[1] * ops::Cos(in, gain)) + x};
        });
    return ops::EnsureShape(s, results[1], x.shape());
  }

  Output Step(const Output& x) {
    if (has_odd_values_ && Between(0, 7) == 0)
      return Cancelling(Coin() ? Multiply(x) : Convolve(x));
    const int64_t kind = Between(0, 19);
    return kind < 9    ? Elementwise(x)
           : kind < 11 ? Reduce(x)
           : kind < 14 ? Rearrange(x)
           : kind < 17 ? Multiply(x)
           : kind < 18 ? Convolve(x)
           : kind < 19 ? ConvolveChannelsFirst(x)
                       : Repeat(x);
  }

  void Train() {
    // The slope lies within 1 of 0, and the rounding of a large value hardly changes it.
    const Output errors = ops::Reshape(s, ops::Sqrt(s, ops::Square(s, values_.back()) + 1), {-1});
    // A mean would bring the input's gradient, and the updates, below the tolerance.
    const Output loss = ops::Sum(s, errors, 0) *
                        (1 / std::sqrt(static_cast<double>(errors.shape().num_elements())));
    // The second term gives the input a gradient even if no step used it.
    request.fetches.emplace_back(Gradients(s, {errors, values_[0] * 1e-3}, {values_[0]})[0]);
    for (const auto& [gradient, variable, rows] : VariableGradients(s, loss, variables_)) {
      if (gradient.empty() || Between(0, 4) == 0) continue;
      const Operation update = Coin() ? variable.AssignSub(s, gradient * 0.2)
                                      : variable.Assign(s, variable * 0.9 - gradient * 0.2);
      request.fetches.emplace_back(variable.Read(s.WithControlDependencies({update})));
    }
  }

  std::mt19937_64 random_;
  bool has_odd_values_;
  Outputs values_;
  std::vector<Variable> variables_;
};

class RandomGraphs : public test::EachInstructionSet {
 protected:
  // Each instruction set gets graphs of its own.
  static uint64_t SeedOf(int index) { return GetParam().floats_per_vector * 1'000'000 + index; }

  static int Count() {
    const char* const count = std::getenv("RANDOM_GRAPHS");
    return count != nullptr ? std::stoi(count) : 200;
  }

  void ExpectSameResults(uint64_t seed, const SessionOptions& options,
                         bool has_odd_values = false) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomGraph graph(seed, has_odd_values);
    std::vector<StepProfile> profile;
    graph.request.profile = &profile;
    const Session plain =
        test::InitializedSession(graph.s, {.use_plugins = false, .optimize = false});
    const Session optimized = test::InitializedSession(graph.s, options);
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor> expected = *plain.Run(graph.request);
      const StatusOr<std::vector<Tensor>> actual = optimized.Run(graph.request);
      ASSERT_OK(actual);
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(test::Holds((*actual)[i], expected[i], 2e-4))
            << "result " << i << " of run " << run;
        ++results_;
        telling_results_ += test::RootMeanSquare(test::Numbers(expected[i])) > 0.02;
      }
    }
    for (const StepProfile& step : profile) ++steps_[step.kernel.op];
  }

  // Fails if the graphs miss a fused kernel, or if too many results are tiny or all NaN.
  void ExpectCoverage(double share_of_results) {
    for (const char* op :
         {"_Elementwise", "_FusedMatMul", "_Convolution", "_Attention", "_Update", "While"})
      EXPECT_GT(steps_[op], 0) << op;
    EXPECT_GT(telling_results_, share_of_results * results_);
  }

 private:
  std::map<std::string, int> steps_;
  int results_ = 0;
  int telling_results_ = 0;
};
RUNNEL_ON_EACH_INSTRUCTION_SET(RandomGraphs);

TEST_P(RandomGraphs, GiveTheSameResultsOptimized) {
  for (int i = 0; i < Count(); ++i) ExpectSameResults(SeedOf(i), {.threads = 1 + i % 3});
  ExpectCoverage(0.75);
}

TEST_P(RandomGraphs, GiveTheSameResultsWithOddValues) {
  for (int i = 0; i < Count(); ++i)
    ExpectSameResults(SeedOf(i), {.threads = 1 + i % 3}, /*has_odd_values=*/true);
  ExpectCoverage(0.4);
}

TEST_P(RandomGraphs, GiveTheSameResultsWithoutAnyOnePass) {
  for (int i = Count(); const Pass& pass : passes::AllPasses()) {
    SCOPED_TRACE(pass.name);
    for (int round = 0; round < 6; ++round)
      ExpectSameResults(SeedOf(i++), {.compiler = {.disabled_passes = {std::string(pass.name)}}});
  }
}

}  // namespace
}  // namespace runnel
