// Makes a fused loop the epilogue of the matmul or the convolution that it reads, which then runs
// it on each output tile while that is in cache:
//
//   _Elementwise{gelu}(_FusedMatMul(x, w))   becomes   _FusedMatMul{gelu}(x, w)
//
// If something else needs the matmul's result too, the new node has both as outputs.

#include <algorithm>

#include "runnel/compiler/analysis/epilogue_loops.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

bool TryEpilogue(const Node& node, const Uses& uses, Rewriter& rewriter) {
  const fused::FusedLoop* fused_loop = RowwiseLoopOf(node, uses);
  if (fused_loop == nullptr) return false;
  for (int input = 0; input < std::ssize(node.inputs); ++input) {
    const fused::ParamsWithEpilogue* matmul = MatMulAt(node, *fused_loop, input, uses);
    // The matmul moves here, so this must be its first use.
    const Uses::List& users = uses.Of(node.inputs[input]);
    if (matmul == nullptr || !matmul->CanRun(*fused_loop) || users[0].node != &node) continue;
    const Node& source = *node.inputs[input].node;
    const bool overwrites = users.size() == 1 && CanOverwriteMatMul(*fused_loop);
    const std::shared_ptr<fused::ParamsWithEpilogue> params = matmul->Clone();
    Values inputs = source.inputs;
    params->epilogue.fused_loop = AsEpilogue(node, input, overwrites, inputs);
    params->Append(*node.def->params);
    params->outputs.insert(params->outputs.end(), node.outputs.begin(),
                           node.outputs.end() - (overwrites ? 1 : 0));
    if (overwrites) params->outputs[0] = node.outputs.back();
    Values outputs = OutputsOf(*Builder(*rewriter.graph(), source)
                                    .AddFused(source.op().name, rewriter.Map(inputs), params));
    if (!overwrites) rewriter.Replace({&source}, outputs[0]);
    // With output 0 at the end, they are in the loop's own order.
    std::ranges::rotate(outputs, outputs.begin() + 1);
    rewriter.Replace(node, outputs);
    return true;
  }
  return false;
}

}  // namespace

FunctionBody FuseEpilogues(const FunctionBody& function, const PassContext& /*context*/) {
  const Uses uses(function);
  if (!HasFusedMatMuls(uses)) return function;
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (!TryEpilogue(*node, uses, rewriter)) rewriter.Keep(*node);
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
