#include "runnel/core/graph/loop_shapes.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

StatusOr<std::vector<ValueInfo>> InferResults(const FunctionBody& function,
                                              std::span<const ValueInfo> arguments) {
  if (function.arguments.size() != arguments.size()) {
    return InvalidArgument("the loop has ", arguments.size(),
                           " variables, but a function of it takes ", function.arguments.size());
  }
  Rewriter rewriter(function, arguments);
  for (const Node* node : rewriter.nodes()) RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
  return InfosOf(rewriter.Finish().results);
}

// Returns whether `variable` had to forget something to admit `next`.
bool Relax(ValueInfo& variable, const ValueInfo& next) {
  const Shape shape = RelaxShapes(variable.shape, next.shape);
  const HandleType handle = variable.handle == next.handle ? next.handle : HandleType();
  const bool changed = shape != variable.shape || handle != variable.handle;
  variable.shape = shape;
  variable.handle = handle;
  return changed;
}

}  // namespace

StatusOr<std::vector<ValueInfo>> InferLoopVariables(const FunctionBody& condition,
                                                    const FunctionBody& body,
                                                    std::span<const ValueInfo* const> initial) {
  if (body.results.size() != initial.size()) {
    return InvalidArgument("the loop has ", initial.size(), " variables, but its body returns ",
                           body.results.size());
  }
  std::vector<ValueInfo> variables;
  for (const ValueInfo* value : initial) variables.push_back(value->WithoutValue());
  for (bool changed = true; changed;) {
    changed = false;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<ValueInfo> next, InferResults(body, variables));
    for (size_t i = 0; i < variables.size(); ++i) {
      if (next[i].dtype != variables[i].dtype) {
        return InvalidArgument("loop variable ", i, " is ", variables[i].dtype,
                               ", but the body returns ", next[i].dtype);
      }
      changed |= Relax(variables[i], next[i]);
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<ValueInfo> test, InferResults(condition, variables));
  if (test.size() != 1) return InvalidArgument("the condition must return one value");
  if (test[0].dtype != DType::kBool || !test[0].shape.IsCompatibleWith({})) {
    return InvalidArgument("the condition must return bool[], but returns ", test[0].dtype,
                           test[0].shape);
  }
  return variables;
}

}  // namespace runnel
