// Puts in the arguments' shapes. Shapes become constants, so arithmetic on them folds, so more
// shapes become known: one sweep in order does all three. With x of the shape [8, 3],
//
//   Reshape(g, Shape(x))   becomes   Reshape(g, [8, 3])
//
// That is what makes a gradient graph static. Variable handles fold too.

#include "runnel/compiler/passes/specialize.h"

#include "runnel/compiler/analysis/folding.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {

StatusOr<FunctionBody> PrepareForLoop(const FunctionPtr& function,
                                      std::span<const ValueInfo> variables,
                                      const PassContext& context) {
  return CatchExceptions([&]() -> StatusOr<FunctionBody> {
    return Specialize(*Lower(*function), {variables, context.options, context.host});
  });
}

FunctionBody Specialize(const FunctionBody& function, const PassContext& context) {
  Rewriter rewriter(function, context.arguments);
  for (const Node* node : LiveNodes(function)) {
    const Node* copy = node->is_constant() ? rewriter.Keep(*node) : *rewriter.Copy(*node);
    const Values constants = Fold(*rewriter.graph(), *copy, context.host);
    if (!constants.empty()) rewriter.Replace(*node, constants);
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
