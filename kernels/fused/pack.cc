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

// Packs the nine taps of a piece of one panel, and transforms them while they are in cache. The
// packed taps are kept too, for pixels that the direct method must compute again.
Status TransformFilter(KernelContext& ctx) {
  constexpr int64_t kTaps = WinogradFilterParams::kTaps;
  constexpr int64_t kDepths = 16;
  const WinogradFilterParams& params = *ParamsOf<WinogradFilterParams>(ctx.call().node);
  const int64_t k = params.in_channels;
  const int64_t n = params.out_channels;
  const int64_t width = params.tiles->panel_columns;
  const int64_t parts = CeilDiv(k, kDepths);
  const float* const filter = ctx.input<float>(0).data();
  float* const result = ctx.output<float>(0).data();
  const int64_t positions = params.winograd->positions;
  const int64_t panels_size = simd::PanelsSize(*params.tiles, k, n);
  const auto transform_piece = [&](int64_t p, int64_t column) {
    const int64_t depth = std::min(kDepths, k - p);
    float* const piece = result + column * k + p * width;
    std::array<const float*, kTaps> taps;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const auto [offset, row_stride, column_stride] = params.MatrixOf(tap);
      const simd::MatrixView<float> matrix = {filter + offset, row_stride, column_stride};
      float* const packed = piece + (positions + tap) * panels_size;
      if (n - column < width) std::fill_n(packed, depth * width, 0.0F);
      params.tiles->pack(matrix.From(p, column), depth, std::min(width, n - column), packed);
      taps[tap] = packed;
    }
    params.winograd->filter(taps.data(), depth * width, piece, panels_size);
  };
  ctx.ParallelFor(CeilDiv(n, width) * parts, kDepths * width * positions * 4,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t index = begin; index < end; ++index)
                      transform_piece(index % parts * kDepths, index / parts * width);
                  });
  return OkStatus();
}
RUNNEL_KERNEL("_TransformFilter", TransformFilter);

}  // namespace
}  // namespace runnel::fused
