#include "runnel/training/optimizers/clipping.h"

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"

namespace runnel::training {
namespace {

using Pairs = std::vector<GradientAndVariable>;

Output CheckedLimit(const Scope& s, double limit, DType dtype) {
  return limit > 0 ? s.AsOutput(limit, dtype)
                   : s.Fail(InvalidArgument("a limit to clip at must be positive, not ", limit))
                         .output(0);
}

void LimitNorm(const Scope& s, std::span<GradientAndVariable> pairs, double limit) {
  std::vector<Output> squares;
  for (const GradientAndVariable& pair : pairs) {
    if (pair.gradient.empty()) continue;
    const DType dtype = pair.gradient.dtype();
    const Output wide = dtype == DType::kFloat || dtype == DType::kDouble
                            ? pair.gradient
                            : ops::Cast(s, pair.gradient, DType::kFloat);
    squares.push_back(
        ops::Cast(s, ops::Sum(s, ops::Reshape(s, ops::Square(s, wide), {-1}), 0), DType::kDouble));
  }
  if (squares.empty()) return;
  const Output most = CheckedLimit(s, limit, DType::kDouble);
  const Output scale =
      ops::Minimum(s, ops::RealDiv(s, most, ops::Sqrt(s, ops::AddN(s, squares))), 1);
  for (GradientAndVariable& pair : pairs) {
    if (pair.gradient.ok())
      pair.gradient = ops::Mul(s, pair.gradient, ops::Cast(s, scale, pair.gradient.dtype()));
  }
}

}  // namespace

Pairs ClipByGlobalNorm(const Scope& scope, Pairs gradients, double limit, Location location) {
  LimitNorm(scope.At(location), gradients, limit);
  return gradients;
}

Pairs ClipByNorm(const Scope& scope, Pairs gradients, double limit, Location location) {
  for (GradientAndVariable& pair : gradients) LimitNorm(scope.At(location), {&pair, 1}, limit);
  return gradients;
}

Pairs ClipByValue(const Scope& scope, Pairs gradients, double limit, Location location) {
  const Scope s = scope.At(location);
  for (GradientAndVariable& pair : gradients) {
    if (pair.gradient.ok())
      pair.gradient =
          ops::ClipByValue(s, pair.gradient, -limit, CheckedLimit(s, limit, pair.gradient.dtype()));
  }
  return gradients;
}

}  // namespace runnel::training
