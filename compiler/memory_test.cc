// What plans hold and allocate.

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>
#include <thread>

#include "runnel/testing/allocations.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::RandomTensor;

// The sanitizers have allocators of their own, which also hold on to what is freed.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kCanMeasureMemory = false;
#else
constexpr bool kCanMeasureMemory = true;
#endif

double ResidentBytes() {
  malloc_trim(0);
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * 4096;
}

// By how much the resident memory is at its highest above what it was before.
template <typename Body>
double PeakBytesOf(const Body& body) {
  const double before = ResidentBytes();
  std::ofstream("/proc/self/clear_refs") << 5;
  body();
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024 - before;
}

template <typename Body>
int64_t AllocationsOf(const Body& body) {
  for (int warm = 0; warm < 3; ++warm) body();
  const int64_t before = test::AllocationsSoFar().count;
  body();
  return test::AllocationsSoFar().count - before;
}

struct Network {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {8, 16, 16, 3}});
  const Output logits = nn::Sequential{
      nn::Conv2D(s, {.filters = 32, .padding = "SAME"}),
      nn::BatchNorm(s),
      nn::Relu,
      nn::DepthwiseConv2D(s, {.strides = {2}}),
      [](const Scope& in, const Output& y) { return ops::Reshape(in, y, {8, 49, 32}); },
      nn::MultiHeadAttention(s, {.heads = 2}),
      nn::LayerNorm(s),
      nn::LSTM(s, {.units = 16}),
      nn::Dense(s, {.units = 10})}(s, x);
  const Tensor images = RandomTensor(DType::kFloat, x.shape(), 1);
};

TEST(Memory, AWarmRunAllocatesOnlyWhatItReturns) {
  const Network net;
  const Callable callable = *Callable::Create(test::InitializedSession(net.s),
                                              {.feeds = {net.x}, .fetches = {net.logits}});
  std::array<float, 80> logits = {};
  OutputBuffer buffer{std::span(logits)};
  bool ok = true;
  EXPECT_EQ(AllocationsOf([&] { ok &= callable.RunInto({&net.images, 1}, {&buffer, 1}).ok(); }), 0);
  // The vector, and the tensor in it.
  EXPECT_EQ(AllocationsOf([&] { ok &= callable.Run({&net.images, 1}).ok(); }), 2);
  EXPECT_TRUE(ok);
}

TEST(Memory, AWarmTrainingStepAllocatesNothing) {
  const Network net;
  const Operation step = training::Adam().Minimize(net.s, ops::L2Loss(net.s, net.logits));
  const Callable callable =
      *Callable::Create(test::InitializedSession(net.s, {.use_plugins = false}),
                        {.feeds = {net.x}, .targets = {step}});
  bool ok = true;
  EXPECT_EQ(AllocationsOf([&] { ok &= callable.RunInto({&net.images, 1}, {}).ok(); }), 0);
  EXPECT_TRUE(ok);
}

TEST(Weights, AreHeldOnceForAllPlansAndComeBackWhole) {
  constexpr int64_t kSide = 2048;
  const Scope s = Scope::NewRootScope();
  const Output first = ops::StatelessRandomUniform(s, {kSide, kSide}, {1, 2});
  const Variable w(s, "w", first);
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::MatMul(s, x, w, {.transpose_b = true});
  const Session session = test::InitializedSession(s);
  const double before = ResidentBytes();
  for (const int64_t batch : {1, 2, 9, 30})
    ASSERT_OK(session.Fetch(y, {{x, RandomTensor(DType::kFloat, {batch, kSide}, 0)}}));
  if (kCanMeasureMemory) {
    EXPECT_LT(ResidentBytes() - before, kSide * kSide * sizeof(float) / 2);
  }
  EXPECT_TRUE(Holds(session.Fetch(ops::All(s, w == first, {0, 1})), true));
}

TEST(Weights, AVariableWrittenBetweenRunsIsSeenByThePlanThatPackedIt) {
  const Scope s = Scope::NewRootScope();
  const Variable w(s, "w", ops::Fill(s, {128, 128}, 1.0));
  const Variable scale(s, "scale", ops::Fill(s, {128}, 1.0));
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::Max(s, ops::MatMul(s, x, w) * ops::Square(s, scale), {0, 1});
  const Session session = test::InitializedSession(s);
  const auto result = [&](int64_t batch) {
    return session.Fetch(
        y, {{x, test::FromNumbers(DType::kFloat, {batch, 128}, std::vector(batch * 128, 1.0))}});
  };
  const std::vector<std::pair<Operation, int>> changes = {
      {w.AssignAdd(s, ops::Fill(s, {128, 128}, 1.0)), 256},
      {scale.Assign(s, scale * 2), 1024},
      {w.Assign(s, ops::Fill(s, {128, 128}, 0.5)), 256},
      {ops::ResourceScatterAdd(s, w, {3}, 8.0), 288}};
  EXPECT_TRUE(Holds(result(1), 128));
  for (const auto& [change, expected] : changes) {
    ASSERT_OK(session.RunTarget(change));
    for (const int64_t batch : {1, 7}) EXPECT_TRUE(Holds(result(batch), expected));
  }
  ASSERT_OK(session.RunTarget(ops::DestroyResourceOp(s, w)));
  EXPECT_ERROR(kFailedPrecondition, "variable 'w' is uninitialized", result(1));
}

TEST(Weights, RunsSeeWholeVersionsWhileAnotherThreadWrites) {
  const Scope s = Scope::NewRootScope();
  const Variable w(s, "w", ops::Fill(s, {128, 128}, 0.0));
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::MatMul(s, x, w);
  const Operation step = w.AssignAdd(s, ops::Fill(s, {128, 128}, 1.0));
  const Session session = test::InitializedSession(s);
  std::vector<std::jthread> readers;
  for (const int64_t batch : {1, 1, 3}) {
    readers.emplace_back([&, batch] {
      const Tensor ones =
          test::FromNumbers(DType::kFloat, {batch, 128}, std::vector(batch * 128, 1.0));
      for (double last = 0; last < 128 * 200;) {
        const auto [low, high] = std::ranges::minmax(test::Numbers(*session.Fetch(y, {{x, ones}})));
        ASSERT_TRUE(low == high && low >= last) << low << " to " << high << " after " << last;
        last = low;
      }
    });
  }
  for (int i = 0; i < 200; ++i) EXPECT_OK(session.RunTarget(step));
}

TEST(Memory, ANarrowTypeIsNotWidenedWhole) {
  if (!kCanMeasureMemory) GTEST_SKIP();
  using Op = Output (*)(const Scope&, const Output&);
  // Each with how many times the input's size its result has.
  const std::vector<std::pair<Op, double>> cases = {
      {[](const Scope& s, const Output& x) { return ops::Max(s, x, {0, 1}); }, 0},
      {[](const Scope& s, const Output& x) { return ops::Mean(s, x, 0); }, 0},
      {[](const Scope& s, const Output& x) { return ops::ArgMin(s, x, 1); }, 0},
      {[](const Scope& s, const Output& x) { return ops::TopKV2(s, x, 3).values; }, 0},
      {[](const Scope& s, const Output& x) { return ops::Where(s, x); }, 0},
      {[](const Scope& s, const Output& x) { return ops::Cumsum(s, x, 0); }, 1},
      {[](const Scope& s, const Output& x) { return ops::FloorDiv(s, x, 3); }, 1},
      {[](const Scope& s, const Output& x) { return ops::ClipByValue(s, x, 1, 2); }, 1}};
  const Shape shape = {1024, 12 << 10};
  for (const DType dtype : {DType::kUInt8, DType::kBFloat16}) {
    // A conversion writes every page.
    const Tensor zeros = *Tensor::Zeros(DType::kInt8, shape)->ConvertTo(dtype);
    const double bytes =
        static_cast<double>(shape.num_elements()) * (dtype == DType::kUInt8 ? 1 : 2);
    for (const auto& [op, results] : cases) {
      const double most = (results + 0.9) * bytes;
      const Scope s = Scope::NewRootScope();
      const Output x = ops::Placeholder(s, dtype);
      const Output y = op(s, x);
      for (const bool optimize : {false, true}) {
        const Session session = test::NewSession(s, {.optimize = optimize});
        EXPECT_LT(PeakBytesOf([&] { EXPECT_OK(session.Fetch(y, {{x, zeros}})); }), most)
            << y.name();
      }
      const Scope eager = Scope::NewEagerScope();
      const Output value = eager.AsOutput(zeros);
      EXPECT_LT(PeakBytesOf([&] { EXPECT_TRUE(op(eager, value).ok()); }), most) << y.name();
    }
  }
}

TEST(Memory, LevelsOffWhenShapesKeepChanging) {
  if (!kCanMeasureMemory) GTEST_SKIP();
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y =
      ops::Conv2D(s, x, RandomTensor(DType::kFloat, {3, 3, 8, 8}, 0), {1, 1, 1, 1}, "SAME");
  const Session session = test::NewSession(s);
  const std::vector<float> zeros(size_t{8} * 5007 * 8);
  std::vector<int64_t> widths(5000);
  std::iota(widths.begin(), widths.end(), 8);
  std::ranges::shuffle(widths, std::mt19937(1));
  const auto round = [&](int64_t height) {
    for (const int64_t width : widths)
      EXPECT_OK(session.Fetch(
          y, {{x, *Tensor::Borrow<float>({1, height, width, 8},
                                         std::span(zeros).first(height * width * 8))}}));
    return ResidentBytes();
  };
  const double first = round(8);
  EXPECT_LT(round(7), 1.1 * first);
}

}  // namespace
}  // namespace runnel
