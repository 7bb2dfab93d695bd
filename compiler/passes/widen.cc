// Widens whole the narrow tensors that have turned out to be small, so that their ops fold and
// fuse. For x of half:
//
//   _Piecewise{Exp}(x)   becomes   Cast<half>(Exp(Cast<float>(x)))

#include "runnel/core/graph/widen.h"

#include <algorithm>

#include "runnel/compiler/passes.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

bool IsNeedlesslyPiecewise(const Node& node) {
  return NarrowNodeOf(*node.def) != nullptr && IsSmallEnoughToWiden(node);
}

}  // namespace

FunctionBody WidenSmall(const FunctionBody& function, const PassContext& context) {
  if (std::ranges::none_of(function.graph->nodes(), [](const Node* node) {
        return IsNarrow(*node) || IsNeedlesslyPiecewise(*node);
      }))
    return function;
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function)) {
    if (IsNeedlesslyPiecewise(*node)) {
      const Node* narrow = *rewriter.graph()->AddNode(
          NarrowNodeOf(*node->def), rewriter.Map(node->inputs), rewriter.Map(node->control_inputs));
      rewriter.Replace(*node, OutputsOf(*narrow));
    } else {
      rewriter.Keep(*node);
    }
  }
  return Specialize(*LowerNodes(rewriter.Finish()), context);
}

}  // namespace runnel::passes
