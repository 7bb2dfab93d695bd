// The vectorized, threaded kernels against plain loops, on seeded random shapes, for each
// instruction set that this CPU has.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"

namespace runnel {
namespace {

using test::Holds;
using test::Numbers;
using Index = std::vector<int64_t>;
using Doubles = std::vector<double>;

void ForEachIndex(const Shape& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.rank());
  for (int64_t flat = 0; flat < shape.num_elements(); ++flat) {
    int64_t rest = flat;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape.dim(axis--))
      index[axis] = rest % shape.dim(axis);
    visit(index);
  }
}

// Broadcasting, if the shape is smaller than the index.
int64_t Flat(const Shape& shape, const Index& index) {
  int64_t flat = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    flat = flat * shape.dim(axis) + index[index.size() - shape.rank() + axis] % shape.dim(axis);
  }
  return flat;
}

class ReferenceTest : public test::EachInstructionSet {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  DType AnyFloat() { return Between(0, 2) == 0 ? DType::kDouble : DType::kFloat; }

  // One dimension is sometimes long enough to be split across threads.
  Shape AnyShape() {
    Index dims(Between(1, 4));
    for (int64_t& size : dims) size = Between(1, 5);
    dims[Between(0, std::ssize(dims) - 1)] =
        Between(0, 5) == 0 ? 70000 / Shape(dims).num_elements() : Between(1, 70);
    return Shape(dims);
  }

  Shape WithSomeOnes(const Shape& shape) {
    Shape result;
    for (const int64_t size : shape.dims()) result.Append(Between(0, 1) == 0 ? 1 : size);
    return result;
  }

  // Feeds keep the ops from being folded.
  std::pair<Output, Doubles> Random(DType dtype, const Shape& shape, double low = -1,
                                    double high = 1) {
    const Tensor value = test::RandomTensor(dtype, shape, random_(), low, high);
    const Output placeholder = ops::Placeholder(s, dtype, {.shape = shape});
    feeds_.push_back({placeholder, value});
    return {placeholder, Numbers(value)};
  }

  testing::AssertionResult Gives(const Output& output, const Doubles& expected, double tolerance) {
    const Session session =
        test::NewSession(s, {.threads = static_cast<int>(Between(1, 3)), .use_plugins = false});
    return Holds(session.Fetch(output, feeds_),
                 test::FromNumbers(output.dtype(), output.shape(), expected),
                 output.dtype() == DType::kDouble ? tolerance * 1e-8 : tolerance)
           << " in " << output.name() << " of " << output.operation().input(0).shape();
  }

  // The tolerance is a share of each element's own size, however small that is.
  testing::AssertionResult GivesRelatively(const Output& output, const Doubles& expected,
                                           double tolerance) {
    const Tensor divisors = test::FromNumbers(output.dtype(), output.shape(), expected);
    return Gives(output / divisors, Doubles(expected.size(), 1), tolerance)
           << " of " << output.name();
  }

  const Scope s = Scope::NewRootScope();

 private:
  std::mt19937_64 random_{2026};
  std::vector<Feed> feeds_;
};
RUNNEL_ON_EACH_INSTRUCTION_SET(ReferenceTest);

TEST_P(ReferenceTest, Functions) {
  const std::vector<std::pair<const char*, double (*)(double)>> functions = {
      {"Exp", [](double x) { return std::exp(x); }},
      {"Log", [](double x) { return std::log(x); }},
      {"Tanh", [](double x) { return std::tanh(x); }},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }}};
  for (const DType dtype : {DType::kFloat, DType::kDouble}) {
    for (const auto& [op, function] : functions) {
      // Over the widest range alone, Tanh and Sigmoid would be mostly saturated.
      for (const double bound : {0.01, 3.0, 20.0}) {
        auto [x, values] = Random(dtype, {1003}, op == std::string("Log") ? 0 : -bound, bound);
        for (double& value : values) value = function(value);
        EXPECT_TRUE(GivesRelatively(s.Call(op, {x}).output(0), values, 1e-6)) << bound;
      }
    }
  }
}

TEST_P(ReferenceTest, Broadcasting) {
  for (int round = 0; round < 40; ++round) {
    const DType dtype =
        std::array{DType::kFloat, DType::kDouble, DType::kInt32, DType::kInt64}[round % 4];
    const Shape full = AnyShape();
    const auto [a, as] = Random(dtype, WithSomeOnes(full), -100, 100);
    const auto [b, bs] =
        Random(dtype, Shape(WithSomeOnes(full).dims().subspan(Between(0, full.rank()))), -100, 100);
    const Output y =
        ops::SelectV2(s, ops::Less(s, a, b), ops::Sub(s, a, b),
                      ops::BroadcastTo(s, b, Index(full.dims().begin(), full.dims().end())));
    Doubles expected;
    ForEachIndex(full, [&, a_shape = a.shape(), b_shape = b.shape()](const Index& index) {
      const double left = as[Flat(a_shape, index)];
      const double right = bs[Flat(b_shape, index)];
      expected.push_back(left < right ? left - right : right);
    });
    EXPECT_TRUE(Gives(y, expected, 1e-7));
  }
}

TEST_P(ReferenceTest, Reductions) {
  for (int round = 0; round < 50; ++round) {
    const Shape shape = AnyShape();
    const Shape kept = WithSomeOnes(shape);
    // Of one sign so that sums do not cancel, and negative so that no maximum can start at 0.
    const auto [x, values] = Random(AnyFloat(), shape, -1, 0);
    Index axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (kept.dim(axis) == 1) axes.push_back(axis);
    }
    Doubles sums(kept.num_elements());
    Doubles maxima(kept.num_elements(), -1);
    ForEachIndex(shape, [&](const Index& index) {
      sums[Flat(kept, index)] += values[Flat(shape, index)];
      maxima[Flat(kept, index)] = std::max(maxima[Flat(kept, index)], values[Flat(shape, index)]);
    });
    EXPECT_TRUE(Gives(ops::Sum(s, x, axes), sums, 1e-5));
    EXPECT_TRUE(Gives(ops::Max(s, x, axes), maxima, 0));
  }
}

TEST_P(ReferenceTest, LongSumsDoNotStall) {
  // One float accumulator stops counting ones at 2^24.
  constexpr int kCount = (1 << 24) + (1 << 22);
  const auto [one, unused] = Random(DType::kFloat, {}, 1, 1);
  EXPECT_TRUE(Gives(ops::Sum(s, ops::Fill(s, {kCount, 2}, one), 0), {kCount, kCount}, 1e-6));
}

TEST_P(ReferenceTest, Softmax) {
  for (const int64_t classes : {1, 7, 8, 16, 17, 100}) {
    auto [x, values] = Random(AnyFloat(), {3, classes}, -30, 30);
    for (auto row = values.begin(); row != values.end(); row += classes) {
      double sum = 0;
      for (double& value : std::span(row, classes)) sum += value = std::exp(value);
      for (double& value : std::span(row, classes)) value /= sum;
    }
    EXPECT_TRUE(GivesRelatively(ops::Softmax(s, x), values, 1e-5));
  }
}

TEST_P(ReferenceTest, MatMul) {
  for (int round = 0; round < 32; ++round) {
    const bool ta = round % 2 == 1;
    const bool tb = round / 2 % 2 == 1;
    const auto size = [&] {
      return std::array{int64_t{1}, Between(2, 40), Between(2, 40),
                        Between(250, 290)}[Between(0, 3)];
    };
    const int64_t m = size(), n = size(), k = size();
    const DType dtype = round % 8 == 5 ? DType::kInt32 : AnyFloat();
    const auto [a, as] = Random(dtype, ta ? Shape{k, m} : Shape{m, k}, -2, 2);
    const auto [b, bs] = Random(dtype, tb ? Shape{n, k} : Shape{k, n}, -2, 2);
    Doubles expected(m * n);
    for (int64_t i = 0; i < m * n; ++i) {
      for (int64_t p = 0; p < k; ++p)
        expected[i] +=
            as[ta ? p * m + i / n : i / n * k + p] * bs[tb ? i % n * k + p : p * n + i % n];
    }
    EXPECT_TRUE(
        Gives(ops::MatMul(s, a, b, {.transpose_a = ta, .transpose_b = tb}), expected, 1e-4));
  }
}

// Plain, grouped and depthwise, in both layouts, with both gradients.
TEST_P(ReferenceTest, Convolution) {
  for (int round = 0; round < 24; ++round) {
    const bool channels_first = round % 2 == 1;
    const bool depthwise = round % 3 == 2;
    const int64_t groups = round % 3 == 0 ? 1 : Between(2, depthwise ? 19 : 4);
    const int64_t reads = depthwise ? 1 : Between(1, 9);
    const int64_t writes = Between(1, depthwise ? 3 : 11);
    const auto ordered = [&](int64_t n, int64_t row, int64_t column, int64_t channel) {
      return channels_first ? Index{n, channel, row, column} : Index{n, row, column, channel};
    };
    const int64_t batch = Between(1, 2), height = Between(7, 12), width = Between(7, 18);
    const Shape input(ordered(batch, height, width, groups * reads));
    const Shape filter = {Between(1, 3), Between(1, 3), depthwise ? groups : reads,
                          depthwise ? writes : groups * writes};
    const Index stride = {Between(1, 2), Between(1, 3)};
    const Index dilation = {Between(1, 2), Between(1, 2)};
    const Index pad = {Between(0, 3), Between(0, 3), Between(0, 3), Between(0, 3)};
    Index pads(8);
    std::ranges::copy(pad, pads.begin() + (channels_first ? 4 : 2));
    const Attrs attrs = {{"strides", ordered(1, stride[0], stride[1], 1)},
                         {"dilations", ordered(1, dilation[0], dilation[1], 1)},
                         {"padding", "EXPLICIT"},
                         {"explicit_paddings", pads},
                         {"data_format", channels_first ? "NCHW" : "NHWC"}};
    const std::string op = depthwise ? "DepthwiseConv2dNative" : "Conv2D";
    const DType dtype = AnyFloat();
    const auto [x, xs] = Random(dtype, input);
    const auto [w, ws] = Random(dtype, filter);
    const Output y = s.Call(op, {x, w}, attrs).output(0);
    const Shape output = y.shape();
    const auto [dy, dys] = Random(dtype, output);

    Doubles ys(dys.size()), dxs(xs.size()), dws(ws.size());
    ForEachIndex({batch, output.dim(1 + channels_first), output.dim(2 + channels_first),
                  filter.dim(0), filter.dim(1)},
                 [&](const Index& i) {
                   const int64_t row = i[1] * stride[0] + i[3] * dilation[0] - pad[0];
                   const int64_t column = i[2] * stride[1] + i[4] * dilation[1] - pad[2];
                   if (row < 0 || row >= height || column < 0 || column >= width) return;
                   const int64_t first_in = Flat(input, ordered(i[0], row, column, 0));
                   const int64_t first_out = Flat(output, ordered(i[0], i[1], i[2], 0));
                   int64_t tap = Flat(filter, {i[3], i[4], 0, 0});
                   for (int64_t c = 0; c < reads; ++c) {
                     for (int64_t f = 0; f < groups * writes; ++f, ++tap) {
                       const int64_t in = first_in + (f / writes * reads + c) *
                                                         (channels_first ? height * width : 1);
                       const int64_t out =
                           first_out + f * (channels_first ? output.dim(2) * output.dim(3) : 1);
                       ys[out] += xs[in] * ws[tap];
                       dxs[in] += dys[out] * ws[tap];
                       dws[tap] += dys[out] * xs[in];
                     }
                   }
                 });
    EXPECT_TRUE(Gives(y, ys, 1e-5));
    EXPECT_TRUE(
        Gives(s.Call(op + "BackpropInput", {ops::Shape(s, x), w, dy}, attrs).output(0), dxs, 1e-5));
    EXPECT_TRUE(Gives(s.Call(op + "BackpropFilter", {x, ops::Shape(s, w), dy}, attrs).output(0),
                      dws, 1e-4));
  }
}

TEST_P(ReferenceTest, Pooling) {
  for (int round = 0; round < 12; ++round) {
    const Shape input = {Between(1, 3), Between(4, 12), Between(4, 12), Between(1, 35)};
    const Index size = {1, Between(1, 4), Between(1, 4), 1};
    const Index strides = {1, Between(1, 3), Between(1, 3), 1};
    const char* padding = round % 2 == 0 ? "SAME" : "VALID";
    const auto [x, xs] = Random(AnyFloat(), input);
    const Output largest = ops::MaxPool(s, x, size, strides, padding);
    const Shape output = largest.shape();
    const auto start = [&](int axis, int64_t position) {
      const int64_t overhang =
          (output.dim(axis) - 1) * strides[axis] + size[axis] - input.dim(axis);
      return position * strides[axis] - std::max<int64_t>(overhang, 0) / 2;
    };
    Doubles maxima, means;
    ForEachIndex(output, [&](const Index& out) {
      Doubles window;
      ForEachIndex({size[1], size[2]}, [&](const Index& tap) {
        const Index in = {out[0], start(1, out[1]) + tap[0], start(2, out[2]) + tap[1], out[3]};
        if (in[1] >= 0 && in[1] < input.dim(1) && in[2] >= 0 && in[2] < input.dim(2))
          window.push_back(xs[Flat(input, in)]);
      });
      maxima.push_back(std::ranges::max(window));
      means.push_back(std::accumulate(window.begin(), window.end(), 0.0) /
                      static_cast<double>(window.size()));
    });
    EXPECT_TRUE(Gives(largest, maxima, 0));
    EXPECT_TRUE(Gives(ops::AvgPool(s, x, size, strides, padding), means, 1e-6));

    const auto channels_first = [&](const char* op) {
      const Attrs attrs = {{"ksize", Index{1, 1, size[1], size[2]}},
                           {"strides", Index{1, 1, strides[1], strides[2]}},
                           {"padding", padding},
                           {"data_format", "NCHW"}};
      const Output pooled = s.Call(op, {ops::Transpose(s, x, {0, 3, 1, 2})}, attrs).output(0);
      return ops::Transpose(s, pooled, {0, 2, 3, 1});
    };
    EXPECT_TRUE(Gives(channels_first("MaxPool"), maxima, 0));
    EXPECT_TRUE(Gives(channels_first("AvgPool"), means, 1e-6));
  }
}

TEST_P(ReferenceTest, BiasAndBatchNormWithChannelsFirst) {
  const Shape shape = {3, 5, 4, 7};
  const auto [x, xs] = Random(DType::kFloat, shape);
  const auto [scale, scales] = Random(DType::kFloat, {5});
  const auto [offset, offsets] = Random(DType::kFloat, {5});
  constexpr double kCount = 3 * 4 * 7;
  Doubles sums(5), squares(5), biased, normalized;
  ForEachIndex(shape, [&](const Index& i) {
    sums[i[1]] += xs[Flat(shape, i)];
    squares[i[1]] += xs[Flat(shape, i)] * xs[Flat(shape, i)];
  });
  ForEachIndex(shape, [&](const Index& i) {
    const double mean = sums[i[1]] / kCount;
    const double deviation = std::sqrt(squares[i[1]] / kCount - mean * mean + 1e-4);
    biased.push_back(xs[Flat(shape, i)] + offsets[i[1]]);
    normalized.push_back((xs[Flat(shape, i)] - mean) / deviation * scales[i[1]] + offsets[i[1]]);
  });
  EXPECT_TRUE(Gives(ops::BiasAdd(s, x, offset, {.data_format = "NCHW"}), biased, 1e-6));
  EXPECT_TRUE(Gives(ops::BiasAddGrad(s, x, {.data_format = "NCHW"}), sums, 1e-5));
  EXPECT_TRUE(Gives(ops::FusedBatchNormV3(s, x, scale, offset, {}, {}, {.data_format = "NCHW"}).y,
                    normalized, 1e-5));
}

}  // namespace
}  // namespace runnel
