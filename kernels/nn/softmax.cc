#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/indices.h"
#include "runnel/kernels/support/typed_kernel.h"

namespace runnel {
namespace {

constexpr int64_t kCostPerClass = 8;

template <typename T>
Status Normalize(KernelContext& ctx, bool logarithmic) {
  const std::span<const T> logits = ctx.input<T>(0);
  if (logits.empty()) return OkStatus();
  const int64_t classes = ctx.input(0).shape().dim(-1);
  T* const result = ctx.output<T>(0).data();
  const auto softmax = simd::GetFusedRows<T>().softmax;
  ctx.ParallelFor(
      std::ssize(logits) / classes, kCostPerClass * classes, [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * classes; first < end * classes; first += classes) {
          const simd::LogSumExp<T> total = softmax(&logits[first], result + first, classes);
          if (!logarithmic) continue;
          for (int64_t i = first; i < first + classes; ++i)
            result[i] = logits[i] - total.largest - total.log_of_rest;
        }
      });
  return OkStatus();
}

template <typename T>
Status Softmax(KernelContext& ctx) {
  return Normalize<T>(ctx, /*logarithmic=*/false);
}
RUNNEL_TYPED_KERNEL("Softmax", Softmax, FloatTypes);

template <typename T>
Status LogSoftmax(KernelContext& ctx) {
  return Normalize<T>(ctx, /*logarithmic=*/true);
}
RUNNEL_TYPED_KERNEL("LogSoftmax", LogSoftmax, FloatTypes);

template <typename T>
Status CrossEntropy(KernelContext& ctx) {
  const int64_t classes = ctx.input(0).shape().dim(1);
  RUNNEL_ASSIGN_OR_RETURN(const Indices labels, ReadIndices(ctx.input(1), classes, "labels"));
  const std::span<const T> logits = ctx.input<T>(0);
  const std::span<T> loss = ctx.output<T>(0);
  const std::span<T> backprop = ctx.output<T>(1);
  const auto softmax = simd::GetFusedRows<T>().softmax;
  ctx.ParallelFor(labels.size(), kCostPerClass * classes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = row * classes;
      const simd::LogSumExp<T> total = softmax(&logits[first], &backprop[first], classes);
      loss[row] = total.log_of_rest - (logits[first + labels[row]] - total.largest);
      backprop[first + labels[row]] -= 1;
    }
  });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("SparseSoftmaxCrossEntropyWithLogits", CrossEntropy, FloatTypes);

}  // namespace
}  // namespace runnel
