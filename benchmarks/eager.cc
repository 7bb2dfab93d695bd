// What eager ops and traced functions cost on tensors so small that the time is nearly all
// overhead.

#include <benchmark/benchmark.h>

#include "runnel/runnel.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;

template <typename Step>
void Time(benchmark::State& state, const Scope& s, const Step& step) {
  // Once a program has threads, as any real one has, reference counts are atomic and cost more.
  ops::Exp(s, ops::Fill(s, {1 << 20}, 0.0));
  step();
  while (state.KeepRunning()) step();
  if (!s.ok()) state.SkipWithError(s.status().ToString());
}

void EagerOp(benchmark::State& state, Output (*op)(const Scope&, const Output&)) {
  const Scope s = Scope::NewEagerScope();
  const Output x = s.AsOutput({{1.0, 2.0}, {3.0, 4.0}});
  Time(state, s, [&] { op(s, x); });
}
BENCHMARK_CAPTURE(EagerOp, Add,
                  [](const Scope& s, const Output& x) { return ops::AddV2(s, x, x); });
BENCHMARK_CAPTURE(EagerOp, Operator, [](const Scope&, const Output& x) { return x + x; });
BENCHMARK_CAPTURE(EagerOp, WithLiteral, [](const Scope&, const Output& x) { return x * 2; });
BENCHMARK_CAPTURE(EagerOp, Tanh, nn::Tanh);
BENCHMARK_CAPTURE(EagerOp, MatMul,
                  [](const Scope& s, const Output& x) { return ops::MatMul(s, x, x); });
BENCHMARK_CAPTURE(EagerOp, Sum, [](const Scope& s, const Output& x) { return ops::Sum(s, x, 0); });

// The network of examples/xor.cc, as in peers/xor_tensorflow.py.
void XorStep(benchmark::State& state, bool traced) {
  const Scope s = Scope::NewEagerScope();
  const nn::Sequential model = {nn::Dense(s, {.units = 8}), nn::Tanh, nn::Dense(s, {.units = 1})};
  training::Adam adam({.learning_rate = 0.05});
  const Function::Body step = [&](const Scope& in, const Outputs& batch) {
    const GradientTape tape(in);
    const Output loss = nn::MeanSquaredError(in, model(in, batch[0]), batch[1]);
    adam.Minimize(in, loss);
    return Outputs{loss};
  };
  const Function function(step);
  const Outputs batch = {s.AsOutput({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}, {1.0, 1.0}}),
                         s.AsOutput({{0.0}, {1.0}, {1.0}, {0.0}})};
  Time(state, s, [&] { traced ? function(s, batch) : step(s, batch); });
}
BENCHMARK_CAPTURE(XorStep, Eager, false);
BENCHMARK_CAPTURE(XorStep, Traced, true);

// An Adam step on 64 rows of a table of that many.
void EmbeddingStep(benchmark::State& state) {
  const Scope s = Scope::NewEagerScope();
  const nn::Embedding embedding(s, {.vocabulary = state.range(0), .units = 16});
  training::Adam adam;
  const Output ids = ops::StatelessRandomUniformInt(s, {64}, {1, 2}, 0, state.range(0));
  Time(state, s, [&] {
    const GradientTape tape(s);
    adam.Minimize(s, ops::L2Loss(s, embedding(s, ids)));
  });
}
BENCHMARK(EmbeddingStep)->Arg(1000)->Arg(1000000);

}  // namespace
}  // namespace runnel

BENCHMARK_MAIN();
