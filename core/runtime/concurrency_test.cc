// Sessions under many callers, and under a thread limit.

#include <ctime>
#include <latch>
#include <thread>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using test::NewSession;
using test::RandomTensor;

constexpr int kCallers = 8;

void InParallel(const std::function<void(int caller)>& body) {
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) callers.emplace_back(body, caller);
}

double CpuSeconds(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

size_t ThreadCount() { return test::FilesIn("/proc/self/task").size(); }

class WithAndWithoutPlugins : public testing::TestWithParam<bool> {
 protected:
  // With plugins, products are left to oneDNN.
  static SessionOptions Options(int threads) {
    SessionOptions options = {.threads = threads, .use_plugins = GetParam()};
    if (GetParam()) options.compiler.disabled_passes = {"matmuls"};
    return options;
  }
};

TEST_P(WithAndWithoutPlugins, ALimitOfOneKeepsAllWorkOnTheCaller) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::MatMul(s.WithName("product"), x, x);
  const Session session = NewSession(s, Options(1));
  std::vector<KernelUse> uses;
  const RunRequest request = {.feeds = {{x, RandomTensor(DType::kFloat, {512, 512}, 0)}},
                              .fetches = {y},
                              .kernels_used = &uses};

  const double process_before = CpuSeconds(CLOCK_PROCESS_CPUTIME_ID);
  const double caller_before = CpuSeconds(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < 50; ++i) ASSERT_OK(session.Run(request));
  const double process = CpuSeconds(CLOCK_PROCESS_CPUTIME_ID) - process_before;
  const double caller = CpuSeconds(CLOCK_THREAD_CPUTIME_ID) - caller_before;
  // A share of the work, not a speed: the caller can use at most a CPU second a second.
  EXPECT_LE(process, 1.1 * caller);
  EXPECT_EQ(test::ProviderOf(uses, "product"), GetParam() ? "onednn" : "portable");
}

TEST_P(WithAndWithoutPlugins, EightCallersShareOnePoolAndGetWhatTheyWouldAlone) {
  const Scope s = Scope::NewRootScope();
  const Output images = ops::Placeholder(s, DType::kFloat);
  const Variable filter(s, "filter", RandomTensor(DType::kFloat, {3, 3, 16, 32}, 1));
  const Output features =
      ops::Reshape(s, ops::Conv2D(s, images, filter, {1, 1, 1, 1}, "SAME"), {-1, 512});
  const Output product = ops::MatMul(s, features, features, {.transpose_a = true});
  const Output gradient = Gradients(s, {product}, {filter})[0];
  const Output positives = ops::Where(s, ops::Greater(s, features, 0));
  const Session session = test::InitializedSession(s, Options(2));

  std::vector<RunRequest> requests;
  std::vector<std::vector<Tensor>> alone;
  for (int caller = 0; caller < kCallers; ++caller) {
    requests.push_back(
        {.feeds = {{images, RandomTensor(DType::kFloat, {1 + caller % 3, 16, 16, 16}, caller)}},
         .fetches = {product, gradient, positives}});
    alone.push_back(*session.Run(requests.back()));
  }

  const size_t threads_before = ThreadCount();
  std::latch finished(kCallers);
  InParallel([&](int caller) {
    for (int round = 0; round < 10; ++round) {
      const StatusOr<std::vector<Tensor>> results = session.Run(requests[caller]);
      EXPECT_OK(results);
      for (size_t i = 0; results.ok() && i < results->size(); ++i)
        EXPECT_TRUE(Holds(results->at(i), alone[caller][i]));
      EXPECT_LE(ThreadCount(), threads_before + kCallers);
    }
    finished.arrive_and_wait();
  });
}

TEST_P(WithAndWithoutPlugins, RunsFlushDenormalsAndRestoreTheCallersMode) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::MatMul(s, x, ops::Fill(s, {256, 256}, 1.0));
  const Tensor tiny = test::FromNumbers(DType::kFloat, {256, 256}, std::vector(65536, 1e-40));
  EXPECT_TRUE(Holds(NewSession(s, Options(0)).Fetch(y, {{x, tiny}}),
                    Tensor::Zeros(DType::kFloat, {256, 256})));
  const volatile float denormal = 1e-40F;
  const volatile float one = 1;
  EXPECT_NE(denormal * one, 0);
}

INSTANTIATE_TEST_SUITE_P(Session, WithAndWithoutPlugins, testing::Bool());

TEST(Concurrency, UpdatesAreAtomicAndReadsAreSnapshots) {
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", ops::Fill(s, {5000}, 0));
  const Output spread =
      ops::AddV2(s, ops::Max(s, v.value(), 0), ops::Max(s, ops::Neg(s, v.value()), 0));
  const Operation increment = v.AssignAdd(s, ops::Fill(s, {5000}, 1));
  const Session session = test::InitializedSession(s);
  InParallel([&](int) {
    for (int i = 0; i < 200; ++i) {
      EXPECT_OK(session.RunTarget(increment));
      EXPECT_TRUE(Holds(session.Fetch(spread), 0));
    }
  });
  EXPECT_TRUE(Holds(session.Fetch(ops::Max(s, v, 0)), 200 * kCallers));
}

TEST(Concurrency, AGraphMayGrowWhileItRuns) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s.WithName("x"), DType::kInt32);
  const Session session = NewSession(s);
  InParallel([&](int caller) {
    for (int i = 0; i < 50; ++i)
      EXPECT_TRUE(Holds(session.Fetch(ops::Mul(s, x, caller), {{"x", i}}), caller * i));
  });
}

}  // namespace
}  // namespace runnel
