// What planning and running a graph cost, apart from its kernels.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

#include "runnel/runnel.h"

namespace runnel {
namespace {

// A chain of that many nodes, from the first op to the first result. Every tenth cannot be fused.
void BuildAndPlan(benchmark::State& state) {
  while (state.KeepRunning()) {
    const Scope s = Scope::NewRootScope();
    const Output x = ops::Placeholder(s, DType::kFloat);
    Output y = x;
    for (int64_t i = 0; i < state.range(0); ++i)
      y = i % 10 == 9 ? ops::MatMul(s, y, x) : i % 2 == 0 ? ops::Tanh(s, y) : y + x;
    const Status status = Session::Create(s)->Fetch(y, {{x, {{0.1, 0.2}, {0.3, 0.4}}}}).status();
    if (!status.ok()) state.SkipWithError(status.ToString());
  }
}
BENCHMARK(BuildAndPlan)->Arg(10000)->Arg(100000)->Unit(benchmark::kMillisecond);

struct TinyModel {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {1, 4}});
  const Output y = nn::Dense(s, {.units = 4})(s, x);
  const Session session = *Session::Create(s, {.auto_initialize = true});
  const Tensor input = *Tensor::Zeros(DType::kFloat, {1, 4});
};

void RunSession(benchmark::State& state) {
  const TinyModel model;
  const RunRequest request = {.feeds = {{model.x, model.input}}, .fetches = {model.y}};
  while (state.KeepRunning()) benchmark::DoNotOptimize(*model.session.Run(request));
}
BENCHMARK(RunSession);

void RunCallable(benchmark::State& state) {
  const TinyModel model;
  const Callable callable =
      *Callable::Create(model.session, {.feeds = {model.x}, .fetches = {model.y}});
  std::array<float, 4> result = {};
  OutputBuffer buffer{std::span(result)};
  while (state.KeepRunning()) {
    if (!callable.RunInto({&model.input, 1}, {&buffer, 1}).ok())
      state.SkipWithError("the run failed");
  }
}
BENCHMARK(RunCallable);

// An encoder of MiniLM's size, on each length from 4 to 24 twice. "ratio" is the median time of the
// first run, which has no plan yet, over that of the second.
void NewLengths(benchmark::State& state) {
  constexpr int64_t kWidth = 384;
  constexpr int64_t kLengths = 21;
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {1, -1, kWidth}});
  Output y = x;
  for (int layer = 0; layer < 6; ++layer) {
    y = nn::LayerNorm(s)(s, y + nn::MultiHeadAttention(s, {.heads = 12})(s, y));
    const Output wide =
        nn::Dense(s, {.inputs = kWidth, .units = 4 * kWidth, .activation = nn::Gelu})(s, y);
    y = nn::LayerNorm(s)(s, y + nn::Dense(s, {.units = kWidth})(s, wide));
  }
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    const Session session = *Session::Create(s, {.auto_initialize = true});
    const auto time = [&](int64_t length) {
      const Tensor input = *Tensor::Zeros(DType::kFloat, {1, length, kWidth});
      const auto start = std::chrono::steady_clock::now();
      benchmark::DoNotOptimize(*session.Fetch(y, {{x, input}}));
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start);
    };
    time(32);
    for (int64_t i = 0; i < kLengths; ++i) {
      const int64_t length = 4 + i * 8 % kLengths;
      const auto first = time(length);
      ratios.push_back(first / time(length));
    }
  }
  std::ranges::sort(ratios);
  state.counters["ratio"] = ratios[ratios.size() / 2];
}
BENCHMARK(NewLengths)->Iterations(3)->Unit(benchmark::kMillisecond)->UseRealTime();

// A product of 256 x 256 with every weight 0.01, or 1e-40, on that many threads.
void Weights(benchmark::State& state, double weight) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output w = ops::Placeholder(s, DType::kFloat);
  const auto filled = [](double value) {
    return *Tensor::FromValues<float>({256, 256},
                                      std::vector(size_t{256} * 256, static_cast<float>(value)));
  };
  const RunRequest request = {.feeds = {{x, filled(1)}, {w, filled(weight)}},
                              .fetches = {ops::MatMul(s, x, w)}};
  const Session session = *Session::Create(s, {.threads = static_cast<int>(state.range(0))});
  while (state.KeepRunning()) benchmark::DoNotOptimize(*session.Run(request));
}
BENCHMARK_CAPTURE(Weights, Normal, 0.01)->Arg(1)->Arg(2)->UseRealTime();
BENCHMARK_CAPTURE(Weights, Denormal, 1e-40)->Arg(1)->Arg(2)->UseRealTime();

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
