// Turns a matmul in Einstein's notation into a batch of matrices with strides, so that its operands
// need no transposes. Each label has a role, by the terms that it stands in:
//
//   "bthd,bshd->bhts"   t: rows (a, c)   s: columns (b, c)   d: depth (a, b)   b, h: batch (all)
//
// The axes of a role are merged where their strides allow. One of the rows and one of the columns
// make the matrix, and the others join the batch.

#pragma once

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {

// A matmul as a kernel can run it, with the values that its operands are in.
struct StridedMatMul {
  fused::Contraction matmul;
  Endpoint a;
  Endpoint b;
};

// None if the views leave no matrices whose rows or columns are contiguous. The result is dense.
std::optional<StridedMatMul> Contract(const Labels& labels, const StridedView& a,
                                      const StridedView& b, const Shape& result);

// Whether rows that could be one matrix are many short ones, each of which reads all of b.
bool IsScattered(const fused::Contraction& matmul);

// Whether b is the same for the whole batch.
bool SharesB(const fused::Contraction& matmul);

}  // namespace runnel::passes
