// Local response normalization.

#include <cmath>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

Status Normalize(KernelContext& ctx) {
  const std::span<const float> input = ctx.input<float>(0);
  const std::span<float> output = ctx.output<float>(0);
  const int64_t channels = ctx.input(0).shape().dim(3);
  const int64_t radius = std::min(ctx.attrs().Get<int64_t>("depth_radius"), channels);
  const float bias = ctx.attrs().Get<float>("bias");
  const float alpha = ctx.attrs().Get<float>("alpha");
  const float beta = ctx.attrs().Get<float>("beta");
  ctx.ParallelFor(std::ssize(input), 2 * radius + 20, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t channel = i % channels;
      float squares = 0;
      for (int64_t j = -std::min(radius, channel); j <= std::min(radius, channels - 1 - channel);
           ++j)
        squares += input[i + j] * input[i + j];
      output[i] = input[i] * std::pow(bias + alpha * squares, -beta);
    }
  });
  return OkStatus();
}
RUNNEL_KERNEL("LRN", Normalize);

}  // namespace
}  // namespace runnel
