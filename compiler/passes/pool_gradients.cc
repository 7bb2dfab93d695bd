// The gradient of a max pool is 0 but at each window's largest element, whose value the pool's
// result has. So a ReLU's gradient and a bias's, which follow it in most convolutional networks,
// can be taken before it, on a tensor that is several times smaller. With p = MaxPool(x):
//
//   ReluGrad(MaxPoolGrad(x, p, g), x)   becomes   MaxPoolGrad(x, p, h), where h = ReluGrad(g, p)
//   BiasAddGrad of that                 becomes   BiasAddGrad(h)
//
// A window with a NaN passes no gradient on, and h is 0 there too.

#include <algorithm>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/ops/window.h"

namespace runnel::passes {
namespace {

bool IsPoolGradient(const Node* node) { return node->op().name == "MaxPoolGrad"; }

bool HaveSameWindows(const Node& a, const Node& b) {
  const Shape& images = a.inputs[0].info().shape;
  const Window first = *PoolingWindow(a.def->attrs, images);
  const Window second = *PoolingWindow(b.def->attrs, images);
  return std::ranges::all_of(std::array{&Window::height, &Window::width}, [&](auto axis) {
    return (first.*axis).size == (second.*axis).size &&
           (first.*axis).stride == (second.*axis).stride &&
           (first.*axis).pad_before == (second.*axis).pad_before;
  });
}

// Whether it keeps a pool's gradient, or makes it 0, by the value of the pool's input.
bool MasksPoolGradient(const Node& node, const Uses& uses) {
  if (!uses.IsFree(node) || (LoopOf(node) != "ReluGrad" && LoopOf(node) != "Relu6Grad"))
    return false;
  const Node& gradient = *node.inputs[0].node;
  if (!IsPoolGradient(&gradient) || !uses.IsFree(gradient) || uses.Of(node.inputs[0]).size() != 1)
    return false;
  const Node& pool = *gradient.inputs[1].node;
  return pool.Is(OpRole::kMaxPool) && pool.inputs[0] == gradient.inputs[0] &&
         node.inputs[1] == gradient.inputs[0] && HaveSameWindows(pool, gradient);
}

}  // namespace

FunctionBody ShrinkPoolGradients(const FunctionBody& function, const PassContext& /*context*/) {
  if (std::ranges::none_of(function.graph->nodes(), IsPoolGradient)) return function;
  const Uses uses(function);
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (MasksPoolGradient(*node, uses)) {
      const Node& gradient = *node->inputs[0].node;
      Values inputs = rewriter.Map(gradient.inputs);
      inputs[2] = {Builder(*rewriter.graph(), *node).AddLike({inputs[2], inputs[1]})};
      rewriter.Replace(*node, OutputsOf(*Builder(*rewriter.graph(), gradient).AddLike(inputs)));
    } else if (node->Is(OpRole::kBiasGradient) && uses.IsFree(*node) &&
               !HasChannelsFirst(node->def->attrs) &&
               MasksPoolGradient(*node->inputs[0].node, uses)) {
      const Endpoint masked = rewriter.Map(node->inputs[0]).node->inputs[2];
      rewriter.Replace(*node, OutputsOf(*Builder(*rewriter.graph(), *node).AddLike({masked})));
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
