// Many matmuls of one size, shared out among threads.

#pragma once

#include <vector>

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/support/strided_copy.h"

namespace runnel {

// The results are dense, one after the other.
class BatchedMatMul {
 public:
  // One of the operands: dense matrices, which are transposed before they are multiplied if
  // `flipped`.
  struct Operand {
    // Broadcasts to the batch of the results.
    Shape batch;
    bool flipped;
  };

  // Each result is m by n, and each of its elements a sum of k products.
  struct Sizes {
    int64_t m;
    int64_t n;
    int64_t k;
  };

  // UNIMPLEMENTED for a type that is not float, double, int32 or int64.
  static StatusOr<BatchedMatMul> Plan(const PrepareContext& ctx, DType dtype, Sizes sizes,
                                      Operand a, Operand b);

  int64_t scratch_bytes() const;
  void Run(const KernelContext& ctx, const void* a, const void* b, void* c, void* scratch) const;

 private:
  template <typename T>
  void RunTask(int task, const T* a, const T* b, T* c, void* scratch) const;

  DType dtype_ = DType::kInvalid;
  Sizes sizes_ = {};
  Shape batch_;
  StridedView a_batch_;
  StridedView b_batch_;
  bool flip_a_ = false;
  bool flip_b_ = false;
  // Whether tasks share out the rows of the results, or their columns.
  bool by_rows_ = false;
  int tasks_ = 0;
};

}  // namespace runnel
