// An op of one's own: its definition, its kernel and its gradient.

#include "runnel/extension.h"
#include "runnel/runnel.h"

namespace runnel {
namespace {

RUNNEL_OP("Cube")
    .Doc("x * x * x.")
    .Input("x: float")
    .Output("y: float")
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.shape(0)}); });

Status Cube(KernelContext& ctx) {
  const std::span<const float> x = ctx.input<float>(0);
  const std::span<float> y = ctx.output<float>(0);
  ctx.ParallelFor(std::ssize(x), /*cost=*/2, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = x[i] * x[i] * x[i];
  });
  return OkStatus();
}
RUNNEL_KERNEL("Cube", Cube);

std::vector<Output> CubeGrad(const Scope& s, const Operation& op, std::span<const Output> dy) {
  return {ops::Mul(s, dy[0], ops::Mul(s, ops::Square(s, op.input(0)), 3))};
}
RUNNEL_GRADIENT("Cube", CubeGrad);

}  // namespace
}  // namespace runnel
