#include "runnel/compiler/analysis/post_op_chain.h"

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/core/base/dcheck.h"

namespace runnel::passes {

using simd::PostOps;

bool IsColumnVector(const Node& node, int input, int64_t columns) {
  const StridedView own = StridedView::Dense(node.inputs[input], OperandShape(node, input));
  if (own.shape.num_elements() == 1) return true;
  return own.shape.num_elements() == columns &&
         own.BroadcastTo(node.outputs[0].shape).MergedAxes()[0] == fused::RowAxis{columns, 1};
}

bool PostOpChain::TryClamp(const Node& node, Endpoint other) {
  const OpAlgebra& algebra = node.op().algebra;
  float low = algebra.clamp_low.value_or(limits_.low);
  float high = algebra.clamp_high.value_or(limits_.high);
  if (algebra.scalar_op == ScalarOp::kMaximum || algebra.scalar_op == ScalarOp::kMinimum) {
    const StatusOr<float> limit = other.info().constant.scalar<float>();
    if (!limit.ok()) return false;
    if (algebra.scalar_op == ScalarOp::kMaximum) {
      low = *limit;
    } else {
      high = *limit;
    }
  } else if (!algebra.clamp_low && !algebra.clamp_high) {
    return false;
  }
  // Two clamps are one if the second lies within the first. A bound that is NaN fails here.
  if (!(limits_.low <= low && low <= high && high <= limits_.high)) return false;
  limits_ = {.low = low, .high = high};
  return true;
}

PostOps::Step PostOpChain::NextStep(bool scales) const {
  if (scales) return next_step_ <= PostOps::kScale ? PostOps::kScale : PostOps::kSteps;
  if (next_step_ == PostOps::kResidual) return is_rounded_ ? PostOps::kLastBias : PostOps::kSteps;
  return next_step_ == PostOps::kScale ? PostOps::kBias : static_cast<PostOps::Step>(next_step_);
}

bool PostOpChain::TryAdd(Uses::Use use, const StridedViews& views, const Invariance& invariance) {
  const Node& node = *use.node;
  if (LoopOf(node).empty() || node.inputs.size() > 2 ||
      node.outputs[0].shape.num_elements() != last_->outputs[0].shape.num_elements())
    return false;
  const int other = static_cast<int>(node.inputs.size()) - 1 - use.input;
  const ScalarOp op = node.op().algebra.scalar_op;
  const bool adds = node.inputs.size() == 2 && op == ScalarOp::kAdd;
  const bool subtracts = op == ScalarOp::kSubtract && other == 1;
  const bool scales = op == ScalarOp::kMultiply;
  if (!TryClamp(node, node.inputs[other])) {
    // The clamp is the last step.
    if (clamps()) return false;
    const bool may_be_residual =
        adds && next_step_ <= PostOps::kResidual &&
        node.inputs[other].info().shape.num_elements() == node.outputs[0].shape.num_elements();
    const PostOps::Step step = NextStep(scales);
    // A single row can be either. One that varies is taken as a residual, as a batch of them is.
    const bool prefers_residual =
        may_be_residual && !invariance.IsInvariant(*node.inputs[other].node);
    if (!prefers_residual && step != PostOps::kSteps && (adds || subtracts || scales) &&
        IsColumnVector(node, other, columns_)) {
      RUNNEL_DCHECK(step >= next_step_);
      links_.push_back({&node, step, subtracts, node.inputs[other]});
      next_step_ = step + 1;
    } else if (may_be_residual) {
      next_step_ = PostOps::kResidual + 1;
      residual_ = views.Of(node.inputs[other]);
      if (!residual_->IsContiguous()) residual_ = StridedView::Dense(node.inputs[other]);
    } else {
      return false;
    }
  }
  parts_.push_back(node.op().name);
  last_ = &node;
  return true;
}

void PostOpChain::ResumeAt(const Node& rounded) {
  RUNNEL_DCHECK(MayRound());
  parts_.insert(parts_.end(), {"_Quantize", rounded.op().name});
  last_ = &rounded;
  next_step_ = PostOps::kResidual;
  is_rounded_ = true;
}

void PostOpChain::Describe(Rewriter& rewriter, fused::ParamsWithEpilogue& params,
                           Values& inputs) const {
  fused::Epilogue& epilogue = params.epilogue;
  const auto add_operand = [&](PostOps::Step step, Endpoint value) {
    epilogue.operands[step] = static_cast<int>(inputs.size());
    inputs.push_back(value);
  };
  for (const auto& [node, step, subtracts, given] : links_) {
    const Builder builder(*rewriter.graph(), *node);
    Endpoint vector =
        builder.Reshape(BehindViews(rewriter.Map(given)), {given.info().shape.num_elements()});
    if (vector.info().shape.dim(0) < columns_)
      vector = builder.Add("BroadcastTo", {vector, builder.Vector({&columns_, 1})});
    add_operand(step, subtracts ? builder.Add("Neg", {vector}) : vector);
  }
  if (residual_) {
    add_operand(PostOps::kResidual, rewriter.Map(residual_->base));
    epilogue.residual_offset = residual_->offset;
  }
  epilogue.low = limits_.low;
  epilogue.high = limits_.high;
  params.parts.insert(params.parts.end(), parts_.begin(), parts_.end());
  params.outputs = {last_->outputs[0].WithoutValue()};
}

}  // namespace runnel::passes
