#include "runnel/core/base/arithmetic.h"
#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/typed_kernel.h"

namespace runnel {
namespace {

template <typename T>
simd::MatrixView<T> ViewOf(const KernelContext& ctx, int input, bool transposed) {
  const auto view =
      simd::MatrixView<T>::RowMajor(ctx.input<T>(input).data(), ctx.input(input).shape().dim(1));
  return transposed ? view.Transposed() : view;
}

// Tasks split the longer side of the result, so that less of the other operand is read twice.
template <typename T>
StatusOr<Kernel> PrepareMatMul(PrepareContext& ctx) {
  const bool transpose_a = ctx.attrs().Get<bool>("transpose_a");
  const bool transpose_b = ctx.attrs().Get<bool>("transpose_b");
  const int64_t m = ctx.output_shape(0).dim(0);
  const int64_t n = ctx.output_shape(0).dim(1);
  const int64_t k = ctx.input_shape(0).dim(transpose_a ? 0 : 1);
  const bool by_rows = m > n;
  const int tasks = m * n == 0 ? 0 : ctx.TasksFor(by_rows ? m : n, (by_rows ? n : m) * k / 4);
  ctx.RequestScratch(tasks * simd::kGemmScratchBytes);
  return [=](KernelContext& run) {
    const simd::MatrixView<T> a = ViewOf<T>(run, 0, transpose_a);
    const simd::MatrixView<T> b = ViewOf<T>(run, 1, transpose_b);
    T* const c = run.output<T>(0).data();
    run.RunTasks(tasks, [&](int task) {
      const IndexRange rows = by_rows ? SplitEvenly(m, tasks, task) : IndexRange{0, m};
      const IndexRange columns = by_rows ? IndexRange{0, n} : SplitEvenly(n, tasks, task);
      simd::Gemm(simd::Product<T>{.m = rows.size(),
                                  .n = columns.size(),
                                  .k = k,
                                  .a = a.From(rows.begin, 0),
                                  .b = b.From(0, columns.begin),
                                  .c = c + rows.begin * n + columns.begin,
                                  .c_row_stride = n},
                 static_cast<char*>(run.scratch()) + task * simd::kGemmScratchBytes);
    });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("MatMul", PrepareMatMul, NumberTypes);

}  // namespace
}  // namespace runnel
