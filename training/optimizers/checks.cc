#include "runnel/training/optimizers/checks.h"

#include <cmath>

#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::training {

Status CheckNotNegative(std::string_view what, double value) {
  if (value >= 0 && std::isfinite(value)) return OkStatus();
  return InvalidArgument(what, " must be finite and not negative, but is ", value);
}

Output AsScalar(const Scope& scope, const Input& value, std::string_view what) {
  const Literal* const literal = value.literal();
  Output given =
      scope.AsOutput(value, literal && literal->is_flexible() ? DType::kDouble : DType::kInvalid);
  if (given.ok() && given.shape().rank() > 0) {
    return scope.Fail(InvalidArgument(what, " must be a scalar, but has the shape ", given.shape()))
        .output(0);
  }
  return given.dtype() == DType::kDouble ? given : ops::Cast(scope, given, DType::kDouble);
}

Status CheckGradient(const Scope& scope, const GradientAndVariable& step) {
  const auto& [gradient, variable, rows] = step;
  RUNNEL_RETURN_IF_ERROR(gradient.status());
  if (!rows.empty()) RUNNEL_RETURN_IF_ERROR(rows.status());
  if (!variable.ok()) return scope.Fail(variable.handle().status()).status();
  const Shape expected = rows.empty() || variable.shape().rank() < 1
                             ? variable.shape()
                             : WithDim(variable.shape(), 0, rows.shape().dim(0));
  if (variable.dtype() != DType::kFloat && variable.dtype() != DType::kDouble) {
    return scope
        .Fail(InvalidArgument("variable '", variable.name(), "' is ", variable.dtype(),
                              ", but optimizers take float and double"))
        .status();
  }
  if (gradient.dtype() == variable.dtype() && gradient.shape().IsCompatibleWith(expected))
    return OkStatus();
  return scope
      .Fail(InvalidArgument("the gradient for '", variable.name(), "' must be ", variable.dtype(),
                            expected, ", but is ", gradient.dtype(), gradient.shape()))
      .status();
}

Operation Require(const Scope& scope, const Output& condition, const std::string& message) {
  if (!scope.is_eager() || !condition.ok()) return ops::Assert(scope, condition, {Input(message)});
  return *condition.tensor()->scalar<bool>() ? condition.operation()
                                             : scope.Fail(InvalidArgument(message));
}

}  // namespace runnel::training
