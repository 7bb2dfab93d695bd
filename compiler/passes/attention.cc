// Joins a matmul, a fused loop that needs its whole rows, and a second matmul of the result. The
// scores, which grow with the square of a sequence's length, are then stored a block at a time:
//
//   _FusedMatMul(_Elementwise{scale, mask, softmax}(_FusedMatMul(q, k), mask), v)
//
// becomes _Attention(q, k, mask, v). The pass does not look for a softmax: any such loop will do.

#include <algorithm>

#include "runnel/compiler/analysis/epilogue_loops.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// `sum` with the batch of `scores`, if its left operand is their result as it stands.
std::optional<fused::Contraction> AlignedWith(const fused::Contraction& scores,
                                              fused::Contraction sum) {
  using Axis = fused::Contraction::BatchAxis;
  std::ranges::sort(sum.batch, {}, &Axis::a_stride);
  const bool same_batch =
      std::ranges::equal(scores.batch, sum.batch, [](const Axis& first, const Axis& second) {
        return first.size == second.size && first.c_stride == second.a_stride;
      });
  const bool same_matrix = scores.m == sum.m && scores.n == sum.k &&
                           scores.c_row_stride == scores.n && sum.a.offset == 0 &&
                           sum.a.column_stride == 1 && (sum.m == 1 || sum.a.row_stride == sum.k);
  if (!same_batch || !same_matrix || scores.packed_for != nullptr || sum.packed_for != nullptr)
    return std::nullopt;
  return sum;
}

// Matches backwards from the second matmul. Nothing else may use the scores, before the loop or
// after it.
bool TryAttention(const Node& node, const Uses& uses, Rewriter& rewriter) {
  const auto* second = uses.IsFree(node) ? ParamsOf<fused::MatMulParams>(*node.def) : nullptr;
  if (second == nullptr || !second->epilogue.is_empty()) return false;
  const Node& middle = *node.inputs[0].node;
  const fused::FusedLoop* fused_loop = RowwiseLoopOf(middle, uses);
  if (fused_loop == nullptr || !fused_loop->NeedsWholeRows() || !CanOverwriteMatMul(*fused_loop) ||
      middle.num_outputs() != 1 || uses.Of({&middle}).size() != 1)
    return false;
  for (int input = 0; input < std::ssize(middle.inputs); ++input) {
    const auto* first =
        dynamic_cast<const fused::MatMulParams*>(MatMulAt(middle, *fused_loop, input, uses));
    if (first == nullptr || uses.Of(middle.inputs[input]).size() != 1) continue;
    const std::optional<fused::Contraction> sum = AlignedWith(first->matmul, second->matmul);
    if (!sum) continue;
    const Node& source = *middle.inputs[input].node;
    const auto params = std::make_shared<fused::AttentionParams>();
    Values inputs = source.inputs;
    params->scores = first->matmul;
    params->epilogue = first->epilogue;
    params->epilogue.fused_loop = AsEpilogue(middle, input, /*overwrites=*/true, inputs);
    params->weighted_sum = *sum;
    params->outputs = node.outputs.ToVector();
    for (const Node* part : {&source, &middle, &node}) params->Append(*part->def->params);
    inputs.push_back(node.inputs[1]);
    rewriter.Replace(node, OutputsOf(*Builder(*rewriter.graph(), node)
                                          .AddFused("_Attention", rewriter.Map(inputs), params)));
    return true;
  }
  return false;
}

}  // namespace

FunctionBody FuseAttention(const FunctionBody& function, const PassContext& /*context*/) {
  const Uses uses(function);
  if (!HasFusedMatMuls(uses)) return function;
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (!TryAttention(*node, uses, rewriter)) rewriter.Keep(*node);
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
