// Matches the ops after an integer matmul or convolution to the steps of fused::Int8Params. All are
// optional, and the longest chain is
//
//   AddV2(bias) Cast Mul(scales) post-ops _Quantize _Dequantize AddV2(_Dequantize(skip)) _Quantize

#pragma once

#include "runnel/compiler/analysis/post_op_chain.h"
#include "runnel/core/base/function_ref.h"
#include "runnel/kernels/fused/int8_params.h"

namespace runnel::passes {

class Int8Chain {
 public:
  struct Context {
    const Uses& uses;
    const StridedViews& views;
    const Invariance& invariance;
    // Whether a chain may take the node in.
    FunctionRef<bool(const Node&)> is_available;
  };

  // Takes in all that it can. The product's rows have that many columns.
  Int8Chain(const Node& product, int64_t columns, const Context& context);

  // The product, and then each node that was taken in.
  const Nodes& nodes() const { return nodes_; }

  // Adds the inputs that the steps refer to.
  void Describe(Rewriter& rewriter, fused::Int8Params& params, Values& inputs) const;

 private:
  void TakeScales(const Context& context, int64_t columns);
  void TakePostOps(const Context& context);
  bool TryRoundTrip(const Context& context, const Node& quantize);
  void ReadResidualAsBytes(const Context& context);

  Nodes nodes_;
  // How many of those come before the post-ops.
  size_t num_leading_ = 0;
  std::optional<Endpoint> bias_;
  Values scales_;
  // None if the sums stay integers.
  std::optional<PostOpChain> post_ops_;
  // The nodes that have these steps' scales and zero points, or null.
  const Node* round_trip_ = nullptr;
  const Node* residual_ = nullptr;
  const Node* result_ = nullptr;
};

}  // namespace runnel::passes
