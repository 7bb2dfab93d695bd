// Gives the fused kernels those gradients of convolutions that Winograd's method has left. That of
// a filter has a kernel of its own. That of a pointwise convolution's input is a matmul, which
// "matmuls" then fuses with what follows it:
//
//   Conv2DBackpropInput(w, dy)   becomes   Reshape(MatMul(Reshape(dy), Reshape(w)'))

#include <algorithm>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/compiler/passes/winograd.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {
namespace {

bool IsGradient(const Node* node) {
  return IsPlanarConvolution(*node) && !node->Is(OpRole::kConvolution);
}

std::optional<Endpoint> TryFused(const Node& node, const Uses& uses, Rewriter& rewriter) {
  if (!IsGradient(&node) || !uses.IsFree(node) || !FactorsOf(node)) return std::nullopt;
  const Window window = WindowOf(node);
  if (window.groups > 1) return std::nullopt;
  if (node.Is(OpRole::kConvolutionFilterGradient))
    return AddFilterGradient(node, /*tile=*/0, rewriter);
  if (!fused::IsPointwise(window)) return std::nullopt;
  const Builder builder(*rewriter.graph(), node);
  const Endpoint gradient = builder.Reshape(
      rewriter.Map(node.inputs[2]), {window.batch * window.output_pixels(), window.out_channels});
  const Endpoint weights =
      builder.Reshape(rewriter.Map(node.inputs[1]), {window.in_channels, window.out_channels});
  return builder.Reshape(builder.Add("MatMul", {gradient, weights}, {{"transpose_b", true}}),
                         node.outputs[0].shape);
}

}  // namespace

FunctionBody FuseConvolutionGradients(const FunctionBody& function,
                                      const PassContext& /*context*/) {
  if (std::ranges::none_of(function.graph->nodes(), IsGradient)) return function;
  const Uses uses(function);
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (const std::optional<Endpoint> fused = TryFused(*node, uses, rewriter)) {
      rewriter.Replace(*node, Values{*fused});
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
