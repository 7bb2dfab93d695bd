// Dynamic quantization: one pass finds the range, and another rounds. A task has the same elements
// in both, so that it may find them in its cache.

#include <cmath>

#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/simd/quantized_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

constexpr float kSteps = 255;
// Of the bytes, so that tasks share none.
constexpr int64_t kCacheLine = 64;

simd::Range Covering(std::span<const simd::Range> parts) {
  simd::Range all;
  for (const simd::Range& part : parts) {
    if (std::isnan(part.low)) return part;
    all = {std::min(all.low, part.low), std::max(all.high, part.high)};
  }
  return all;
}

RUNNEL_KERNEL("_QuantizeDynamically", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const simd::LoopEntry& quantize = *simd::FindLoop("_Quantize", DType::kUInt8);
  const int64_t count = ctx.input_shape(0).num_elements();
  const int tasks = ctx.TasksFor(count, quantize.cost);
  ctx.RequestScratch(tasks * int64_t{sizeof(simd::Range)});
  return [count, tasks, share = RoundUp(CeilDiv(count, int64_t{tasks}), kCacheLine),
          range_of = simd::GetQuantizedRows().range, round = quantize.loop](KernelContext& run) {
    const float* const x = run.input<float>(0).data();
    const auto begin_of = [&](int task) { return std::min(task * share, count); };
    const std::span ranges(static_cast<simd::Range*>(run.scratch()), tasks);
    run.RunTasks(tasks, [&](int task) {
      ranges[task] = range_of(x + begin_of(task), begin_of(task + 1) - begin_of(task));
    });
    const auto [low, high] = Covering(ranges);
    const float scale = run.output<float>(1)[0] = high == low ? 1 : (high - low) / kSteps;
    const float zero = -low / scale;
    const uint8_t zero_point = run.output<uint8_t>(2)[0] =
        std::isnan(zero) ? 0 : static_cast<uint8_t>(std::nearbyint(std::min(zero, kSteps)));
    uint8_t* const values = run.output<uint8_t>(0).data();
    run.RunTasks(tasks, [&](int task) {
      round({.inputs = {x + begin_of(task), &scale, &zero_point},
             .repeats = {false, true, true},
             .output = values + begin_of(task),
             .count = begin_of(task + 1) - begin_of(task)});
    });
    return OkStatus();
  };
});

}  // namespace
}  // namespace runnel
