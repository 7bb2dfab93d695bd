// MatMul and BatchMatMul, where the compiler has not fused them.

#include "runnel/kernels/math/batched_matmul.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// The arguments name the attributes that say whether each operand is transposed.
PrepareFunction PrepareMatMul(const char* flip_a, const char* flip_b) {
  return [=](PrepareContext& ctx) -> StatusOr<Kernel> {
    const auto operand = [&](int input, const char* attr) {
      const Shape& shape = ctx.input_shape(input);
      return BatchedMatMul::Operand{SubShape(shape, 0, shape.rank() - 2),
                                    ctx.attrs().Get<bool>(attr)};
    };
    const BatchedMatMul::Sizes sizes = {
        .m = ctx.output_shape(0).dim(-2),
        .n = ctx.output_shape(0).dim(-1),
        .k = ctx.input_shape(0).dim(ctx.attrs().Get<bool>(flip_a) ? -2 : -1)};
    RUNNEL_ASSIGN_OR_RETURN(const BatchedMatMul matmul,
                            BatchedMatMul::Plan(ctx, ctx.output_dtype(0), sizes, operand(0, flip_a),
                                                operand(1, flip_b)));
    ctx.RequestScratch(matmul.scratch_bytes());
    return [matmul](KernelContext& run) {
      matmul.Run(run, run.input(0).data(), run.input(1).data(), run.output_data(0), run.scratch());
      return OkStatus();
    };
  };
}
RUNNEL_KERNEL("MatMul", PrepareMatMul("transpose_a", "transpose_b"));
RUNNEL_KERNEL("BatchMatMul", PrepareMatMul("adj_x", "adj_y"));
RUNNEL_KERNEL("BatchMatMulV2", PrepareMatMul("adj_x", "adj_y"));

}  // namespace
}  // namespace runnel
