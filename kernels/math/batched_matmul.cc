#include "runnel/kernels/math/batched_matmul.h"

#include "runnel/kernels/simd/gemm.h"
#include "runnel/kernels/support/common.h"

namespace runnel {

StatusOr<BatchedMatMul> BatchedMatMul::Plan(const PrepareContext& ctx, DType dtype, Sizes sizes,
                                            Operand a, Operand b) {
  // Products that wrap around have the same bits with and without a sign.
  if (dtype == DType::kUInt64) dtype = DType::kInt64;
  if (!VisitDType(NumberTypes(), dtype, []<typename T> {})) return NoKernelFor(dtype);
  // Against one matrix, the rows of the whole batch make one matmul.
  if (b.batch.num_elements() == 1 && !a.flipped) {
    sizes.m *= a.batch.num_elements();
    a.batch = b.batch = {};
  }
  BatchedMatMul matmul;
  matmul.dtype_ = dtype;
  matmul.sizes_ = sizes;
  RUNNEL_ASSIGN_OR_RETURN(matmul.batch_, BroadcastShapes(a.batch, b.batch));
  matmul.a_batch_ = StridedView::Broadcast(a.batch, matmul.batch_.rank());
  matmul.b_batch_ = StridedView::Broadcast(b.batch, matmul.batch_.rank());
  matmul.flip_a_ = a.flipped;
  matmul.flip_b_ = b.flipped;
  // Splitting the longer side reads less of the other operand twice.
  matmul.by_rows_ = sizes.m > sizes.n;
  const int64_t lines = matmul.batch_.num_elements() * std::max(sizes.m, sizes.n);
  const int64_t line_size = std::min(sizes.m, sizes.n);
  matmul.tasks_ = lines == 0 || line_size == 0 ? 0 : ctx.TasksFor(lines, line_size * sizes.k / 4);
  return matmul;
}

int64_t BatchedMatMul::scratch_bytes() const {
  return tasks_ * simd::GemmScratchBytes(sizes_.m, sizes_.n, sizes_.k, flip_a_ ? sizes_.m : 1);
}

template <typename T>
void BatchedMatMul::RunTask(int task, const T* a, const T* b, T* c, void* scratch) const {
  using View = simd::MatrixView<T>;
  const auto [m, n, k] = sizes_;
  const int64_t lines = by_rows_ ? m : n;
  const IndexRange own = SplitEvenly(batch_.num_elements() * lines, tasks_, task);
  for (int64_t index = own.begin / lines; index * lines < own.end; ++index) {
    const IndexRange part = {std::max<int64_t>(own.begin - index * lines, 0),
                             std::min(own.end - index * lines, lines)};
    const IndexRange rows = by_rows_ ? part : IndexRange{0, m};
    const IndexRange columns = by_rows_ ? IndexRange{0, n} : part;
    const T* left = a;
    const T* right = b;
    for (int64_t axis = batch_.rank() - 1, rest = index; axis >= 0; rest /= batch_.dims()[axis--]) {
      left += rest % batch_.dims()[axis] * a_batch_.strides[axis] * m * k;
      right += rest % batch_.dims()[axis] * b_batch_.strides[axis] * k * n;
    }
    simd::Gemm(
        simd::MatMul<T>{
            .m = rows.size(),
            .n = columns.size(),
            .k = k,
            .a = (flip_a_ ? View::RowMajor(left, m).Transposed() : View::RowMajor(left, k))
                     .From(rows.begin, 0),
            .b = (flip_b_ ? View::RowMajor(right, k).Transposed() : View::RowMajor(right, n))
                     .From(0, columns.begin),
            .c = c + (index * m + rows.begin) * n + columns.begin,
            .c_row_stride = n},
        scratch);
  }
}

void BatchedMatMul::Run(const KernelContext& ctx, const void* a, const void* b, void* c,
                        void* scratch) const {
  ctx.RunTasks(tasks_, [&](int task) {
    VisitDType(NumberTypes(), dtype_, [&]<typename T> {
      RunTask(task, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c),
              static_cast<char*>(scratch) + task * (scratch_bytes() / tasks_));
    });
  });
}

}  // namespace runnel
