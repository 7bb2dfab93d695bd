// What the pass "claims" tells the kernels that hand their work to a plugin's provider.

#pragma once

#include "runnel/core/runtime/plugins/providers.h"
#include "runnel/core/runtime/weights.h"
#include "runnel/kernels/fused/fused_loop.h"

namespace runnel::fused {

// A RunnelOffer with all that it points to, so it must stay where it is.
struct Offer : RunnelOffer {
  Offer() : RunnelOffer() { struct_size = sizeof(RunnelOffer); }
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;

  const RunnelOperand& a() const { return matmul != nullptr ? matmul->a : convolution->a; }
  const RunnelOperand& b() const { return matmul != nullptr ? matmul->b : convolution->b; }

  std::array<RunnelMatMul, 2> matmuls = {};
  std::array<std::vector<RunnelBatchAxis>, 2> batch_axes;
  RunnelConvolution window = {};
  // The offered post-ops, and then any that follow the fused loop.
  std::vector<RunnelPostOp> all_post_ops;
  // Or null. It is part of `origin`.
  const FusedLoop* fused_loop = nullptr;
  double flops = 0;
  // The params of the node that is offered. Null if that node is not fused.
  std::shared_ptr<const FusedOpParams> origin;
};

// The result of a convolution, or of a gradient of one, as a matrix.
struct ResultSize {
  int64_t rows;
  int64_t columns;
};
ResultSize ResultSizeOf(RunnelOfferKind kind, const RunnelConvolution& convolution);

// Of _ClaimedMatMul, _ClaimedConvolution and _ClaimedAttention.
struct ClaimedParams : FusedOpParams {
  std::string ToString() const override;

  std::shared_ptr<const Offer> offer;
  std::shared_ptr<const PreparedClaim> claim;
  int claimed_post_ops = 0;
};

// Of _ClaimedPack, which has the provider pack b. Its text is the same for any number of rows.
struct ClaimedPacking : Packing {
  bool is_reversible() const override {
    const std::optional<PackingRequest>& request = claim->packing();
    return covers_input && request && request->is_reversible;
  }
  void Unpack(const Tensor& packed, void* original) const override;
  std::string ToString() const override;

  std::shared_ptr<const Offer> offer;
  std::shared_ptr<const PreparedClaim> claim;
  // Whether b is all of its tensor, and so begins where that does.
  bool covers_input = false;
};

}  // namespace runnel::fused
