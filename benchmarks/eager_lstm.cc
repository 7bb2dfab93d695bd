// Prints the median milliseconds of an eager training step of an LSTM classifier. The script
// peers/eager_lstm.py runs it beside PyTorch.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "runnel/runnel.h"

namespace runnel {
namespace {

// With `is_text`, the LSTM is bidirectional, and the examples are half to all of the steps long.
Status Measure(double seconds, int threads, const std::vector<int64_t>& shape, int64_t units,
               bool is_text) {
  constexpr int kClasses = 10;
  const Scope s = Scope::NewEagerScope({.threads = threads});
  const nn::Layer lstm = is_text ? nn::Layer(nn::Bidirectional<nn::LSTM>(s, {.units = units}))
                                 : nn::LSTM(s, {.units = units});
  const nn::Sequential model = {lstm, nn::Dense(s, {.units = kClasses})};
  training::Adam adam;
  const Variable x(s, "x", ops::StatelessRandomUniform(s, shape, {1, 2}));
  const Output examples = ops::Range(s, 0, shape[0], 1);
  const Output labels = ops::FloorMod(s, examples, kClasses);
  const Output lengths = shape[1] - ops::FloorDiv(s, examples * shape[1], 2 * shape[0]);
  const Output mask = ops::Range(s, 0, shape[1], 1) < ops::ExpandDims(s, lengths, 1);
  const nn::Mode mode = {.mask = is_text ? mask : Output()};
  const auto step = [&] {
    const auto start = std::chrono::steady_clock::now();
    const GradientTape tape(s);
    std::vector<GradientAndVariable> gradients =
        tape.Gradients(nn::SparseCrossEntropy(s, model(s, x, mode), labels));
    // As after an embedding, the input gets a gradient too. It is not trained.
    std::erase_if(gradients, [&](const auto& each) { return each.variable.IsSameAs(x); });
    adam.Apply(s, gradients);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  for (int i = 0; i < 3; ++i) step();
  std::vector<double> times = {step()};
  double total = 0;
  while (total < seconds) total += times.emplace_back(step());
  RUNNEL_RETURN_IF_ERROR(s.status());
  std::ranges::sort(times);
  std::printf("%.4f\n", 1e3 * times[times.size() / 2]);
  return OkStatus();
}

}  // namespace
}  // namespace runnel

int main(int argc, char** argv) {
  if (argc != 8) {
    std::fprintf(stderr, "usage: eager_lstm SECONDS THREADS BATCH STEPS FEATURES UNITS IS_TEXT\n");
    return 2;
  }
  const auto number = [&](int index) { return std::stoi(argv[index]); };
  const runnel::Status status = runnel::Measure(
      std::stod(argv[1]), number(2), {number(3), number(4), number(5)}, number(6), number(7) != 0);
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
