// Optimizers' updates, in place.

#include <cmath>

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/typed_kernel.h"
#include "runnel/kernels/variable_update.h"

namespace runnel {
namespace {

template <typename T>
T* From(Tensor* value, int64_t offset) {
  return static_cast<T*>(MutableData(*value)) + offset;
}

template <typename T>
Status GradientDescent(KernelContext& ctx) {
  const T rate = ctx.input<T>(1)[0];
  const T* gradient = ctx.input<T>(2).data();
  return UpdateElementwise(ctx, 1, ctx.input(2), /*cost=*/1,
                           [&](auto values, int64_t begin, int64_t end) {
                             simd::GetFusedRows<T>().add_scaled(
                                 -rate, gradient + begin, From<T>(values[0], begin), end - begin);
                           });
}
RUNNEL_TYPED_KERNEL("ResourceApplyGradientDescent", GradientDescent, FloatTypes);

template <typename T>
StatusOr<Kernel> PrepareMomentum(PrepareContext& ctx) {
  return [nesterov = ctx.attrs().Get<bool>("use_nesterov")](KernelContext& run) {
    const simd::MomentumStep<T> step = {
        .rate = run.input<T>(2)[0], .momentum = run.input<T>(4)[0], .nesterov = nesterov};
    const T* gradient = run.input<T>(3).data();
    return UpdateElementwise(
        run, 2, run.input(3), /*cost=*/2, [&](auto values, int64_t begin, int64_t end) {
          simd::GetFusedRows<T>().momentum(step, gradient + begin, From<T>(values[0], begin),
                                           From<T>(values[1], begin), end - begin);
        });
  };
}
RUNNEL_TYPED_KERNEL("ResourceApplyMomentum", PrepareMomentum, FloatTypes);

template <typename T>
Status Adam(KernelContext& ctx) {
  const T beta1_power = ctx.input<T>(3)[0];
  const T beta2_power = ctx.input<T>(4)[0];
  const simd::AdamStep<T> step = {
      .rate = ctx.input<T>(5)[0] * std::sqrt(1 - beta2_power) / (1 - beta1_power),
      .beta1 = ctx.input<T>(6)[0],
      .beta2 = ctx.input<T>(7)[0],
      .epsilon = ctx.input<T>(8)[0]};
  const T* gradient = ctx.input<T>(9).data();
  return UpdateElementwise(
      ctx, 3, ctx.input(9), /*cost=*/6, [&](auto values, int64_t begin, int64_t end) {
        simd::GetFusedRows<T>().adam(step, gradient + begin, From<T>(values[0], begin),
                                     From<T>(values[1], begin), From<T>(values[2], begin),
                                     end - begin);
      });
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdam", Adam, FloatTypes);

}  // namespace
}  // namespace runnel
