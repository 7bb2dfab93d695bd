// Puts weights into the panels that the microkernel reads. These are steps of their own, so that
// what they make of constant weights is computed once and cached.

#include "runnel/kernels/fused/operands.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

Status Pack(KernelContext& ctx) {
  const PackParams& params = *ParamsOf<PackParams>(ctx.call().node);
  const int64_t width = params.tiles->panel_columns;
  const simd::MatrixView<float> matrix =
      MatrixAt(FloatsOf(ctx, 0) + params.matrix.offset, params.matrix);
  ctx.ParallelFor(CeilDiv(params.n, width), params.k * width, [&](int64_t begin, int64_t end) {
    params.tiles->pack(matrix.From(0, begin * width), params.k,
                       std::min(end * width, params.n) - begin * width,
                       ctx.output<float>(0).data() + begin * width * params.k);
  });
  return OkStatus();
}
RUNNEL_KERNEL("_Pack", Pack);

}  // namespace
}  // namespace runnel::fused
