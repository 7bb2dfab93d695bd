#include "runnel/compiler/analysis/int8_chain.h"

#include <algorithm>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/quantized_values.h"

namespace runnel::passes {
namespace {

int64_t SizeOf(Endpoint value) { return value.info().shape.num_elements(); }

// The node's only use, if that is available, elementwise, and does not broadcast it.
Uses::Use NextAfter(const Node& node, const Int8Chain::Context& context) {
  const Uses::Use use = context.uses.OnlyUse({&node});
  const bool suits = use.node != nullptr && context.is_available(*use.node) &&
                     !LoopOf(*use.node).empty() && SizeOf({use.node}) == SizeOf({&node});
  return suits ? use : Uses::Use();
}

// The same if it quantizes or dequantizes the node's value with one scale. Otherwise null.
const Node* NextWithRole(const Node& node, OpRole role, const Int8Chain::Context& context) {
  const auto [next, input] = NextAfter(node, context);
  return next != nullptr && input == 0 && next->Is(role) && IsPerTensor(*next) ? next : nullptr;
}

bool Applies(const Node& node, ScalarOp op) {
  return node.op().algebra.scalar_op == op && node.inputs.size() == 2 && !LoopOf(node).empty();
}

// The other operand of such a use, if the op applies it to the columns.
std::optional<Endpoint> ColumnOperand(Uses::Use use, ScalarOp op, int64_t columns) {
  if (use.node == nullptr || !Applies(*use.node, op) ||
      !IsColumnVector(*use.node, 1 - use.input, columns))
    return std::nullopt;
  return BehindViews(use.node->inputs[1 - use.input]);
}

bool IsOne(Endpoint scale) {
  const Tensor& constant = scale.info().constant;
  return constant.has_value() && (*constant.values<float>())[0] == 1;
}

}  // namespace

Int8Chain::Int8Chain(const Node& product, int64_t columns, const Context& context)
    : nodes_{&product} {
  Uses::Use use = NextAfter(product, context);
  if (const std::optional<Endpoint> bias = ColumnOperand(use, ScalarOp::kAdd, columns);
      bias && SizeOf(*bias) == columns) {
    bias_ = bias;
    nodes_.push_back(use.node);
    use = NextAfter(*use.node, context);
  }
  const bool gives_floats = use.node != nullptr && use.node->Is(OpRole::kCast) &&
                            use.node->outputs[0].dtype == DType::kFloat;
  if (gives_floats) {
    nodes_.push_back(use.node);
    TakeScales(context, columns);
  }
  num_leading_ = nodes_.size();
  if (!gives_floats) return;
  post_ops_.emplace(*nodes_.back(), columns);
  TakePostOps(context);
  result_ = NextWithRole(*nodes_.back(), OpRole::kQuantize, context);
  if (result_ != nullptr && TryRoundTrip(context, *result_)) {
    TakePostOps(context);
    result_ = NextWithRole(*nodes_.back(), OpRole::kQuantize, context);
  }
  if (result_ != nullptr) nodes_.push_back(result_);
  ReadResidualAsBytes(context);
}

// The kernel multiplies two scales itself, which spares a step where one of them varies.
void Int8Chain::TakeScales(const Context& context, int64_t columns) {
  const Uses::Use use = NextAfter(*nodes_.back(), context);
  const std::optional<Endpoint> scale = ColumnOperand(use, ScalarOp::kMultiply, columns);
  if (!scale) return;
  nodes_.push_back(use.node);
  const Node& source = *scale->node;
  const auto suits = [&](Endpoint factor) {
    return SizeOf(factor) == 1 || SizeOf(factor) == columns;
  };
  const bool is_product = context.uses.IsFree(source) && Applies(source, ScalarOp::kMultiply) &&
                          std::ranges::all_of(source.inputs, suits);
  scales_ = is_product ? source.inputs : Values{*scale};
}

void Int8Chain::TakePostOps(const Context& context) {
  for (Uses::Use use = NextAfter(*nodes_.back(), context);
       use.node != nullptr && post_ops_ &&
       post_ops_->TryAdd(use, context.views, context.invariance);
       use = NextAfter(*use.node, context))
    nodes_.push_back(use.node);
}

// Only if a post-op follows. Otherwise the bytes are the better thing to store.
bool Int8Chain::TryRoundTrip(const Context& context, const Node& quantize) {
  if (!post_ops_) return false;
  PostOpChain longer = *post_ops_;
  const Node* const dequantize = NextWithRole(quantize, OpRole::kDequantize, context);
  if (dequantize == nullptr || !longer.MayRound() ||
      !IsSameScalar(quantize.inputs[2], dequantize->inputs[2]))
    return false;
  // QLinearConv and its kin scale their sums to steps, and round those.
  const bool is_in_steps = !IsSameScalar(quantize.inputs[1], dequantize->inputs[1]);
  if (is_in_steps &&
      (!IsOne(quantize.inputs[1]) || scales_.size() == 2 || nodes_.size() > num_leading_))
    return false;
  longer.ResumeAt(*dequantize);
  const Uses::Use use = NextAfter(*dequantize, context);
  if (use.node == nullptr || !longer.TryAdd(use, context.views, context.invariance)) return false;
  if (is_in_steps) scales_.push_back(dequantize->inputs[1]);
  post_ops_ = longer;
  round_trip_ = dequantize;
  nodes_.insert(nodes_.end(), {&quantize, dequantize, use.node});
  return true;
}

void Int8Chain::ReadResidualAsBytes(const Context& context) {
  if (!post_ops_) return;
  std::optional<StridedView>& residual = post_ops_->residual();
  if (!residual) return;
  const Node& source = *residual->base.node;
  if (!source.Is(OpRole::kDequantize) || !context.uses.IsFree(source) || !IsPerTensor(source))
    return;
  residual_ = &source;
  residual->base = BehindViews(source.inputs[0]);
}

void Int8Chain::Describe(Rewriter& rewriter, fused::Int8Params& params, Values& inputs) const {
  const auto add = [&](Endpoint value) {
    inputs.push_back(rewriter.Map(BehindViews(value)));
    return static_cast<int>(inputs.size()) - 1;
  };
  const auto quantization_of = [&](const Node* node) -> std::optional<fused::Quantization> {
    if (node == nullptr) return std::nullopt;
    return {{node->inputs[2].info().dtype, add(node->inputs[1]), add(node->inputs[2])}};
  };
  for (size_t i = 0; i < num_leading_; ++i) params.parts.push_back(nodes_[i]->op().name);
  if (bias_) params.bias = add(*bias_);
  for (size_t i = 0; i < scales_.size(); ++i) params.scales.at(i) = add(scales_[i]);
  if (post_ops_) post_ops_->Describe(rewriter, params, inputs);
  params.round_trip = quantization_of(round_trip_);
  params.residual = quantization_of(residual_);
  params.result = quantization_of(result_);
  if (result_ != nullptr) params.parts.push_back(result_->op().name);
  params.outputs = {nodes_.back()->outputs[0].WithoutValue()};
}

}  // namespace runnel::passes
