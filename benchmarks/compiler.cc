// What planning and running a graph cost, apart from its kernels.

#include <benchmark/benchmark.h>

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
