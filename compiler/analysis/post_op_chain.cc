#include "runnel/compiler/analysis/post_op_chain.h"

#include "runnel/compiler/analysis/op_traits.h"

namespace runnel::passes {

using simd::Finish;

bool PostOpChain::TryClamp(const Node& node, std::string_view loop, Endpoint other) {
  float low = loop == "Relu" || loop == "Relu6" ? 0 : limits_.low;
  float high = loop == "Relu6" ? 6 : limits_.high;
  if (loop == "Maximum" || loop == "Minimum") {
    const StatusOr<float> limit = other.info().constant.scalar<float>();
    if (!limit.ok()) return false;
    (loop == "Maximum" ? low : high) = *limit;
  } else if (node.inputs.size() > 1 || !loop.starts_with("Relu")) {
    return false;
  }
  if (!(limits_.low <= low && low <= high && high <= limits_.high)) return false;
  limits_ = {.low = low, .high = high};
  return true;
}

bool PostOpChain::IsVector(const Node& node, int input) const {
  const Layout own = Layout::Dense(node.inputs[input], OperandShape(node, input));
  if (own.shape.num_elements() == 1) return true;
  return own.shape.num_elements() == columns_ &&
         own.BroadcastTo(node.outputs[0].shape).MergedAxes()[0] == fused::RowAxis{columns_, 1};
}

Finish::Step PostOpChain::NextStep(bool scales) const {
  if (scales) return next_step_ <= Finish::kScale ? Finish::kScale : Finish::kSteps;
  if (next_step_ == Finish::kResidual) return Finish::kSteps;
  return next_step_ == Finish::kScale ? Finish::kBias : static_cast<Finish::Step>(next_step_);
}

bool PostOpChain::TryAdd(Uses::Use use, const Layouts& layouts, const Invariance& invariance) {
  const Node& node = *use.node;
  const std::string_view loop = LoopOf(node);
  if (loop.empty() || node.inputs.size() > 2 ||
      node.outputs[0].shape.num_elements() != last_->outputs[0].shape.num_elements())
    return false;
  const int other = static_cast<int>(node.inputs.size()) - 1 - use.input;
  const bool adds = node.inputs.size() == 2 && (loop == "AddV2" || loop == "AddN");
  if (!TryClamp(node, loop, node.inputs[other])) {
    if (limits_.low != -Finish::kNoLimit || limits_.high != Finish::kNoLimit) return false;
    const bool may_be_residual =
        adds && !residual_ &&
        node.inputs[other].info().shape.num_elements() == node.outputs[0].shape.num_elements();
    const Finish::Step step = NextStep(/*scales=*/loop == "Mul");
    // A single row can be either. One that varies is taken as a residual, as a batch of them is.
    const bool prefers_residual =
        may_be_residual && !invariance.IsInvariant(*node.inputs[other].node);
    if (!prefers_residual && step != Finish::kSteps &&
        (adds || (loop == "Sub" && other == 1) || loop == "Mul") && IsVector(node, other)) {
      links_.push_back({&node, step, loop == "Sub", node.inputs[other]});
      next_step_ = step + 1;
    } else if (may_be_residual) {
      next_step_ = Finish::kResidual + 1;
      residual_ = layouts.Of(node.inputs[other]);
      if (!residual_->IsContiguous()) residual_ = Layout::Dense(node.inputs[other]);
    } else {
      return false;
    }
  }
  parts_.push_back(node.op().name);
  last_ = &node;
  return true;
}

void PostOpChain::Describe(Rewriter& rewriter, fused::ParamsWithEpilogue& params,
                           Values& inputs) const {
  fused::Epilogue& epilogue = params.epilogue;
  const auto add_operand = [&](Finish::Step step, Endpoint value) {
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
    add_operand(Finish::kResidual, rewriter.Map(residual_->base));
    epilogue.residual_offset = residual_->offset;
  }
  epilogue.low = limits_.low;
  epilogue.high = limits_.high;
  params.parts.insert(params.parts.end(), parts_.begin(), parts_.end());
  params.outputs = {last_->outputs[0].WithoutValue()};
}

}  // namespace runnel::passes
