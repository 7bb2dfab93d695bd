// What a new length costs a text model: the median, over the lengths 4 to 24, of the time of the
// first run at a length divided by that of the second.
//
//   tools/bazel run //benchmarks:new_lengths -- "$PWD/minilm.onnx"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "runnel/runnel.h"

namespace runnel {
namespace {

// Each input is [1, length], and all ones: a token, a mask or a segment.
StatusOr<double> SecondsOf(const models::Model& model, int64_t length) {
  const std::vector<int64_t> ones(length, 1);
  std::map<std::string, Literal> inputs;
  for (const auto& [name, input] : model.signatures().begin()->second.inputs) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor value, Tensor::FromValues<int64_t>({1, length}, ones));
    inputs.emplace(name, value);
  }
  const auto start = std::chrono::steady_clock::now();
  RUNNEL_RETURN_IF_ERROR(model.Run(inputs).status());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Status Measure(const std::string& path) {
  constexpr int kLoads = 5;
  constexpr int64_t kLengths = 21;
  std::vector<double> ratios;
  std::vector<double> costs;
  for (int load = 0; load < kLoads; ++load) {
    RUNNEL_ASSIGN_OR_RETURN(const auto model, models::Model::Load(path));
    // The first run packs the weights.
    RUNNEL_RETURN_IF_ERROR(SecondsOf(model, 32).status());
    for (int64_t i = 0; i < kLengths; ++i) {
      const int64_t length = 4 + i * 8 % kLengths;
      RUNNEL_ASSIGN_OR_RETURN(const double first, SecondsOf(model, length));
      RUNNEL_ASSIGN_OR_RETURN(const double second, SecondsOf(model, length));
      ratios.push_back(first / second);
      costs.push_back(first - second);
    }
  }
  std::ranges::sort(ratios);
  std::ranges::sort(costs);
  std::printf("a new length takes %.2f times as long, or %.2f ms more\n", ratios[ratios.size() / 2],
              1e3 * costs[costs.size() / 2]);
  return OkStatus();
}

}  // namespace
}  // namespace runnel

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: new_lengths MODEL\n");
    return 2;
  }
  const runnel::Status status = runnel::Measure(argv[1]);
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
