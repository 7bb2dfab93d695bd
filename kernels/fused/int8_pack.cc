#include "runnel/kernels/fused/int8_pack.h"

#include "absl/strings/str_format.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

struct Band {
  simd::BandSource source;
  int64_t original_offset;
  int64_t packed_offset;
};

Band BandAt(const Int8PackParams& params, int64_t index) {
  const int64_t bands = CeilDiv(params.n, simd::kBandColumns);
  const int64_t group = index / bands;
  const int64_t column = index % bands * simd::kBandColumns;
  return {BandOf(params.k, params.n, params.matrix, params.dtype, column),
          params.matrix.offset + (group * params.n + column) * params.matrix.column_stride,
          group * simd::MatrixBytes(*params.tiles, params.k, params.n) +
              simd::MatrixBytes(*params.tiles, params.k, column)};
}

std::shared_ptr<Packing> PackingOf(Int8Params& params, const Contraction& matmul, int64_t groups,
                                   bool covers_input) {
  constexpr int64_t kHarmlessPadding = 1 << 18;
  const simd::Int8Tiles& tiles = simd::GetInt8Tiles();
  const int64_t size = groups * simd::MatrixBytes(tiles, matmul.k, matmul.n);
  if (size == 0 || size > 2 * groups * matmul.k * matmul.n + kHarmlessPadding) return nullptr;
  auto packing = std::make_shared<Int8PackParams>();
  packing->groups = groups;
  packing->k = matmul.k;
  packing->n = matmul.n;
  packing->matrix = matmul.b;
  packing->dtype = params.b_dtype;
  packing->tiles = params.packed_for = &tiles;
  packing->covers_input = covers_input;
  packing->outputs = {{DType::kInt8, {size}}};
  return packing;
}

Status PackInt8(KernelContext& ctx) {
  const Int8PackParams& params = *ParamsOf<Int8PackParams>(ctx.call().node);
  ctx.ParallelFor(params.bands(), params.k * simd::kBandColumns, [&](int64_t begin, int64_t end) {
    params.Pack({begin, end}, ctx.input(0).data(), ctx.output_data(0));
  });
  return OkStatus();
}
RUNNEL_KERNEL("_PackInt8", PackInt8);

}  // namespace

void Int8PackParams::Pack(IndexRange range, const void* original, void* packed) const {
  for (int64_t index = range.begin; index < range.end; ++index) {
    const Band band = BandAt(*this, index);
    simd::PackBand(*tiles, band.source,
                   static_cast<const uint8_t*>(original) + band.original_offset,
                   static_cast<int8_t*>(packed) + band.packed_offset);
  }
}

void Int8PackParams::Unpack(const Tensor& packed, void* original) const {
  for (int64_t index = 0; index < bands(); ++index) {
    const Band band = BandAt(*this, index);
    simd::UnpackBand(*tiles, band.source,
                     static_cast<const int8_t*>(packed.data()) + band.packed_offset,
                     static_cast<uint8_t*>(original) + band.original_offset);
  }
}

std::string Int8PackParams::ToString() const {
  return absl::StrFormat("%d of [%d,%d] at %d by %d,%d in panels of %d%s", groups, k, n,
                         matrix.offset, matrix.row_stride, matrix.column_stride,
                         tiles->panel_columns, tiles->order_runs != nullptr ? "" : " for VNNI");
}

std::shared_ptr<Packing> PackWeights(Int8MatMulParams& params, int64_t b_elements) {
  const Contraction& matmul = params.matmul;
  const int64_t last =
      (matmul.k - 1) * matmul.b.row_stride + (matmul.n - 1) * matmul.b.column_stride;
  return PackingOf(params, matmul, 1, b_elements == matmul.k * matmul.n && last == b_elements - 1);
}

std::shared_ptr<Packing> PackWeights(Int8ConvolutionParams& params) {
  if (params.is_depthwise()) return nullptr;
  return PackingOf(params, params.AsMatMul(), params.window.groups, /*covers_input=*/true);
}

}  // namespace runnel::fused
