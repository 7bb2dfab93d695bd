#include "runnel/core/graph/function_shapes.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

// Each round infers the loops inside anew, so nested loops cost this number to the power of their
// depth. It is a guard: variables that still change after that many rounds get unknown shapes.
constexpr int kMaxPreciseRounds = 6;

// Returns whether `value` had to forget something to admit `other`.
bool Relax(ValueInfo& value, const ValueInfo& other) {
  const Shape shape = RelaxShapes(value.shape, other.shape);
  HandleType handle;
  if (value.handle.dtype == other.handle.dtype) {
    handle = {.dtype = other.handle.dtype,
              .shape = RelaxShapes(value.handle.shape, other.handle.shape),
              .held_shape = RelaxShapes(value.handle.held_shape, other.handle.held_shape)};
  }
  const bool changed = shape != value.shape || handle != value.handle;
  value = {.dtype = value.dtype, .shape = shape, .handle = handle};
  return changed;
}

Status CheckArguments(const FunctionBody& function, std::span<const ValueInfo> arguments) {
  if (function.arguments.size() != arguments.size()) {
    return InvalidArgument("a function that takes ", function.arguments.size(), " values is given ",
                           arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const DType expected = function.arguments[i].info().dtype;
    if (arguments[i].dtype == expected) continue;
    return InvalidArgument("argument ", i, " of a function must be ", expected, ", but is ",
                           arguments[i].dtype);
  }
  return OkStatus();
}

Status CheckLoopBody(const FunctionBody& body, std::span<const ValueInfo> variables) {
  if (body.results.size() != variables.size()) {
    return InvalidArgument("the loop has ", variables.size(), " variables, but its body returns ",
                           body.results.size());
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    const DType returned = body.results[i].info().dtype;
    if (returned == variables[i].dtype) continue;
    return InvalidArgument("loop variable ", i, " is ", variables[i].dtype,
                           ", but the body returns ", returned);
  }
  return CheckArguments(body, variables);
}

}  // namespace

StatusOr<std::vector<ValueInfo>> InferResults(const FunctionBody& function,
                                              std::span<const ValueInfo> arguments) {
  RUNNEL_RETURN_IF_ERROR(CheckArguments(function, arguments));
  Rewriter rewriter(function, arguments);
  for (const Node* node : rewriter.nodes()) RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
  return InfosOf(rewriter.Finish().results);
}

StatusOr<std::vector<ValueInfo>> InferBranches(std::span<const FunctionPtr> branches,
                                               std::span<const ValueInfo> arguments) {
  if (branches.empty()) return InvalidArgument("there must be a branch");
  std::optional<std::vector<ValueInfo>> common;
  for (const FunctionPtr& branch : branches) {
    RUNNEL_RETURN_IF_ERROR(CheckArguments(*branch, arguments));
    if (DTypesOf(branch->results) != DTypesOf(branches[0]->results)) {
      return InvalidArgument("the branches must return values of the same types");
    }
    const StatusOr<std::vector<ValueInfo>> results = InferResults(*branch, arguments);
    if (!results.ok()) continue;
    if (!common) common = *results;
    for (size_t i = 0; i < common->size(); ++i) Relax((*common)[i], (*results)[i]);
  }
  if (common) return *common;
  std::vector<ValueInfo> unknown;
  for (const DType dtype : DTypesOf(branches[0]->results)) unknown.push_back({.dtype = dtype});
  return unknown;
}

StatusOr<std::vector<ValueInfo>> InferLoopVariables(const FunctionBody& condition,
                                                    const FunctionBody& body,
                                                    std::vector<ValueInfo> initial) {
  std::vector<ValueInfo> variables = std::move(initial);
  RUNNEL_RETURN_IF_ERROR(CheckLoopBody(body, variables));
  std::vector<size_t> changing;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (HandsOn(body, i)) continue;
    changing.push_back(i);
    variables[i] = variables[i].WithoutValue();
  }
  bool changed = true;
  for (int round = 0; changed && round < kMaxPreciseRounds; ++round) {
    changed = false;
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<ValueInfo> next, InferResults(body, variables));
    for (const size_t i : changing) changed |= Relax(variables[i], next[i]);
  }
  if (changed) {
    for (const size_t i : changing) variables[i] = {.dtype = variables[i].dtype};
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<ValueInfo> test, InferResults(condition, variables));
  if (test.size() != 1) return InvalidArgument("the condition must return one value");
  if (test[0].dtype != DType::kBool || !test[0].shape.IsCompatibleWith({})) {
    return InvalidArgument("the condition must return bool[], but returns ", test[0].dtype,
                           test[0].shape);
  }
  return variables;
}

bool ConditionHolds(const Tensor& condition) {
  if (condition.shape().rank() > 0) return condition.num_elements() > 0;
  if (condition.dtype() == DType::kString) return !condition.scalar<std::string>()->empty();
  return *condition.ConvertTo(DType::kBool)->scalar<bool>();
}

bool HandsOn(const FunctionBody& body, size_t variable) {
  Endpoint result = body.results[variable];
  while (result.node->Is(OpRole::kIdentity)) result = result.node->inputs[0];
  return result == body.arguments[variable];
}

}  // namespace runnel
