// Matches the ops after a matmul or a convolution to the fixed steps of simd::PostOps:
//
//   Relu(AddV2(Mul(BiasAdd(matmul, b), gamma), skip))
//
// has b as its kShift, gamma as its kScale, skip as its kResidual, and a lower bound of 0.

#pragma once

#include "runnel/compiler/analysis/invariance.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {

// Whether that input of an elementwise node has one number for each of the result's columns, or one
// for all.
bool IsColumnVector(const Node& node, int input, int64_t columns);

// The ops after a matmul that its kernel can do in registers: scaling and shifting its columns, as
// biases and batch norms do, adding a residual, and clamping. It does them one by one, in their
// order: merging two constants would lose what the first cancels, as in (x + 1) + 1e-9.
class PostOpChain {
 public:
  // `last` gives the matmul, whose rows have that many columns.
  PostOpChain(const Node& last, int64_t columns) : last_(&last), columns_(columns) {}

  const Node& last() const { return *last_; }

  // Takes in the op if it can. It must be the only use of the last one.
  bool TryAdd(Uses::Use use, const StridedViews& views, const Invariance& invariance);

  // Whether it has taken nothing that must follow the rounding of an int8 kernel.
  bool MayRound() const { return next_step_ <= simd::PostOps::kResidual && !clamps(); }
  // Goes on from that node, which gives the last one's value rounded.
  void ResumeAt(const Node& rounded);

  std::optional<StridedView>& residual() { return residual_; }

  // Adds the inputs that the epilogue refers to, and the nodes that give them its shapes.
  void Describe(Rewriter& rewriter, fused::ParamsWithEpilogue& params, Values& inputs) const;

 private:
  // A step whose operand is a vector.
  struct Link {
    const Node* node;
    simd::PostOps::Step step;
    bool subtracts;
    Endpoint vector;
  };

  bool TryClamp(const Node& node, Endpoint other);
  bool clamps() const {
    return limits_.low != -simd::PostOps::kNoLimit || limits_.high != simd::PostOps::kNoLimit;
  }
  // The first step that is left for scaling or for shifting the columns, or kSteps.
  simd::PostOps::Step NextStep(bool scales) const;

  const Node* last_;
  int64_t columns_;
  // The steps before this one are taken, or passed over.
  int next_step_ = 0;
  bool is_rounded_ = false;
  std::vector<Link> links_;
  std::vector<std::string_view> parts_;
  std::optional<StridedView> residual_;
  // Only its bounds are used.
  simd::PostOps limits_;
};

}  // namespace runnel::passes
