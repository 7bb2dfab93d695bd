
#pragma once

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {

// A product as a kernel can run it, with the values that its operands are in.
struct StridedProduct {
  fused::Contraction product;
  Endpoint a;
  Endpoint b;
};

// None if the layouts leave no matrices whose rows or columns are contiguous. The result is dense.
std::optional<StridedProduct> Contract(const Labels& labels, const Layout& a, const Layout& b,
                                       const Shape& result);

}  // namespace runnel::passes
