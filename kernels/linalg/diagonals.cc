// Ops on the diagonals of matrices, whatever their type.

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

Status BandPart(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  const int64_t rows = input.shape().dim(-2);
  const int64_t columns = input.shape().dim(-1);
  const int64_t lower = Indices(ctx.input(1))[0];
  const int64_t upper = Indices(ctx.input(2))[0];
  if (input.num_elements() == 0) return OkStatus();
  if (lower > rows || upper > columns)
    return InvalidArgument("the band is wider than the matrices");
  ClearOutput(ctx, 0);
  for (int64_t row = 0; row < input.num_elements() / columns; ++row) {
    const int64_t begin = lower < 0 ? 0 : std::clamp<int64_t>(row % rows - lower, 0, columns);
    const int64_t end = upper < 0 ? columns : std::min(row % rows + upper + 1, columns);
    CopyElements(input.dtype(), ElementAt(input, row * columns + begin),
                 OutputAt(ctx, 0, row * columns + begin), end - begin);
  }
  return OkStatus();
}
RUNNEL_KERNEL("MatrixBandPart", BandPart);

// Copies each diagonal that `k` names between the matrices and its row of the packed tensor.
void CopyDiagonals(const KernelContext& ctx, const Tensor& k, const Tensor& matrices,
                   const Tensor& packed, bool packs) {
  if (packed.num_elements() == 0) return;
  const int64_t rows = matrices.shape().dim(-2);
  const int64_t columns = matrices.shape().dim(-1);
  const int64_t longest = packed.shape().dim(-1);
  const Integers band = IntegersOf(k);
  const int64_t count = band.back() - band.front() + 1;
  const std::string align =
      ctx.attrs().Find("align") != nullptr ? ctx.attrs().Get<std::string>("align") : "LEFT_LEFT";
  for (int64_t d = band.front(); d <= band.back(); ++d) {
    const int64_t length =
        std::min(rows + std::min<int64_t>(d, 0), columns - std::max<int64_t>(d, 0));
    const bool left = (d >= 0 && align.starts_with("LEFT")) || (d <= 0 && align.ends_with("LEFT"));
    const StridedView in_matrices = {d >= 0 ? d : -d * columns, {rows * columns, columns + 1}};
    const StridedView in_packed = {(band.back() - d) * longest + (left ? 0 : longest - length),
                                   {count * longest, 1}};
    StridedCopy(packed.dtype(), {packed.num_elements() / (count * longest), length},
                packs ? in_matrices : in_packed, packs ? in_packed : in_matrices)
        .Run(ctx, (packs ? matrices : packed).data(), ctx.output_data(0));
  }
}

void FillOutput(const KernelContext& ctx, int input) {
  FillElements(ctx.output(0).dtype(), ctx.input(input).data(), ctx.output_data(0),
               ctx.output(0).num_elements());
}

Status GetDiagonals(KernelContext& ctx) {
  FillOutput(ctx, 2);
  CopyDiagonals(ctx, ctx.input(1), ctx.input(0), ctx.output(0), /*packs=*/true);
  return OkStatus();
}
RUNNEL_KERNEL("MatrixDiagPartV2", GetDiagonals);
RUNNEL_KERNEL("MatrixDiagPartV3", GetDiagonals);

Status FromDiagonals(KernelContext& ctx) {
  FillOutput(ctx, 4);
  CopyDiagonals(ctx, ctx.input(1), ctx.output(0), ctx.input(0), /*packs=*/false);
  return OkStatus();
}
RUNNEL_KERNEL("MatrixDiagV2", FromDiagonals);
RUNNEL_KERNEL("MatrixDiagV3", FromDiagonals);

Status SetDiagonals(KernelContext& ctx) {
  CopyElements(ctx.input(0).dtype(), ctx.input(0).data(), ctx.output_data(0),
               ctx.input(0).num_elements());
  CopyDiagonals(ctx, ctx.input(2), ctx.output(0), ctx.input(1), /*packs=*/false);
  return OkStatus();
}
RUNNEL_KERNEL("MatrixSetDiagV2", SetDiagonals);
RUNNEL_KERNEL("MatrixSetDiagV3", SetDiagonals);

RUNNEL_KERNEL(
    "Diag", +[](KernelContext& ctx) {
      const int64_t size = ctx.input(0).num_elements();
      ClearOutput(ctx, 0);
      return StridedCopy(ctx.input(0).dtype(), {size}, {0, {1}}, {0, {size + 1}})(ctx);
    });

RUNNEL_KERNEL(
    "DiagPart", +[](KernelContext& ctx) {
      const int64_t size = ctx.output(0).num_elements();
      return StridedCopy(ctx.input(0).dtype(), {size}, {0, {size + 1}})(ctx);
    });

}  // namespace
}  // namespace runnel
