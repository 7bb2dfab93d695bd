// Integer matmuls and convolutions by themselves: the fused kernels, with nothing fused or packed.

#include "runnel/kernels/fused/int8.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

bool HasEmptyOperand(const PrepareContext& ctx) {
  return ctx.input_shape(0).num_elements() == 0 || ctx.input_shape(1).num_elements() == 0 ||
         ctx.output_shape(0).num_elements() == 0;
}

Status SumNothing(KernelContext& ctx) {
  std::ranges::fill(ctx.output<int32_t>(0), 0);
  return OkStatus();
}

template <typename Params>
std::shared_ptr<Params> ParamsFor(const PrepareContext& ctx) {
  auto params = std::make_shared<Params>();
  params->a_zero_point = 2;
  params->b_zero_point = 3;
  params->b_dtype = ctx.input_dtype(1);
  return params;
}

// The innermost batch dimensions that b lacks only add rows.
fused::Contraction ContractionOf(const Shape& a, const Shape& b, const Shape& c) {
  const int64_t n = c.dim(-1), k = a.dim(-1);
  fused::Contraction matmul = {
      .m = c.dim(-2), .n = n, .k = k, .a = {0, k, 1}, .b = {0, n, 1}, .c_row_stride = n};
  fused::Contraction::Offsets strides = {matmul.m * k, k * n, matmul.m * n};
  for (int back = 3; back <= c.rank(); ++back) {
    const int64_t size = c.dim(-back);
    const int64_t of_a = back <= a.rank() ? a.dim(-back) : 1;
    const int64_t of_b = back <= b.rank() ? b.dim(-back) : 1;
    if (of_b == 1 && matmul.batch.empty()) {
      matmul.m *= size;
    } else if (size > 1) {
      matmul.batch.push_back({size, of_a > 1 ? strides.a : 0, of_b > 1 ? strides.b : 0, strides.c});
    }
    strides = {strides.a * of_a, strides.b * of_b, strides.c * size};
  }
  return matmul;
}

RUNNEL_KERNEL("_IntegerMatMul", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  if (HasEmptyOperand(ctx)) return SumNothing;
  const auto params = ParamsFor<fused::Int8MatMulParams>(ctx);
  params->matmul = ContractionOf(ctx.input_shape(0), ctx.input_shape(1), ctx.output_shape(0));
  return fused::PrepareInt8MatMul(ctx, params);
});

RUNNEL_KERNEL("_IntegerConv2D", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  if (HasEmptyOperand(ctx)) return SumNothing;
  const auto params = ParamsFor<fused::Int8ConvolutionParams>(ctx);
  params->window = *ConvolutionWindow(ctx.attrs(), ctx.input_shape(0), ctx.input_shape(1));
  return fused::PrepareInt8Convolution(ctx, params);
});

}  // namespace
}  // namespace runnel
