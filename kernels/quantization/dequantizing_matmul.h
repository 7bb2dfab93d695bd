// A float matmul by 8-bit weights, which stay bytes in memory. The kernel dequantizes a few panels
// at a time into its scratch, so its results are those of the float matmul.

#pragma once

#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

// Of _DequantizingMatMul. Its inputs are a, what _PackBytes made of b, b's scales and its zero
// points. Those have one element, or one for each column.
struct DequantizingMatMulParams : ParamsWithEpilogue {
  int64_t columns() const override { return matmul.n; }
  bool CanRun(const FusedLoop& fused_loop) const override {
    return matmul.c_row_stride == matmul.n && !fused_loop.NeedsWholeRows();
  }
  std::shared_ptr<ParamsWithEpilogue> Clone() const override {
    return std::make_shared<DequantizingMatMulParams>(*this);
  }
  std::string ToString() const override { return matmul.ToString() + epilogue.ToString(); }

  // With `packed_for` set.
  Contraction matmul;
};

// The params of a _PackBytes node, which makes panels of the matmul's b as _Pack would, in uint8.
std::shared_ptr<Packing> PackBytes(const Contraction& matmul);

}  // namespace runnel::fused
