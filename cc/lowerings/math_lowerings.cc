// Arithmetic ops that have no kernel, written in those that have.

#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

Outputs ZeroWhereZero(const Scope& s, const Output& guard, const Output& value) {
  return {ops::SelectV2(s, ops::Equal(s, guard, 0), 0, value)};
}

RUNNEL_LOWERING("MulNoNan", [](const Scope& s, const Operation& op) {
  return ZeroWhereZero(s, op.input(1), ops::Mul(s, op.input(0), op.input(1)));
});
RUNNEL_LOWERING("Xdivy", [](const Scope& s, const Operation& op) {
  return ZeroWhereZero(s, op.input(0), ops::RealDiv(s, op.input(0), op.input(1)));
});
RUNNEL_LOWERING("Xlogy", [](const Scope& s, const Operation& op) {
  return ZeroWhereZero(s, op.input(0), ops::Mul(s, op.input(0), ops::Log(s, op.input(1))));
});
RUNNEL_LOWERING("Xlog1py", [](const Scope& s, const Operation& op) {
  return ZeroWhereZero(s, op.input(0), ops::Mul(s, op.input(0), ops::Log1p(s, op.input(1))));
});

RUNNEL_LOWERING("ClipByValue", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Maximum(s, ops::Minimum(s, op.input(0), op.input(2)), op.input(1))};
});

RUNNEL_LOWERING("ApproximateEqual", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::LessEqual(s, ops::Abs(s, ops::Sub(s, op.input(0), op.input(1))),
                         op.attrs().Get<float>("tolerance"))};
});

RUNNEL_LOWERING("SqrtGrad", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::RealDiv(s, ops::Mul(s, op.input(1), 0.5), op.input(0))};
});

RUNNEL_LOWERING("RsqrtGrad", [](const Scope& s, const Operation& op) -> Outputs {
  const Output y = op.input(0);
  return {ops::Mul(s, ops::Mul(s, ops::Mul(s, op.input(1), -0.5), y), ops::Square(s, y))};
});

RUNNEL_LOWERING("ReciprocalGrad", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Mul(s, ops::Neg(s, op.input(1)), ops::Square(s, op.input(0)))};
});

RUNNEL_LOWERING("EuclideanNorm", [](const Scope& s, const Operation& op) -> Outputs {
  return {ops::Sqrt(s, ops::Sum(s, ops::Square(s, op.input(0)), op.input(1),
                                {.keep_dims = op.attrs().Get<bool>("keep_dims")}))};
});

RUNNEL_LOWERING("BatchMatMulV3", [](const Scope& s, const Operation& op) -> Outputs {
  const auto operand = [&](int input) {
    const DType dtype = op.output(0).dtype();
    return op.input(input).dtype() == dtype ? op.input(input)
                                            : ops::Cast(s, op.input(input), dtype);
  };
  return {ops::BatchMatMulV2(
      s, operand(0), operand(1),
      {.adj_x = op.attrs().Get<bool>("adj_x"), .adj_y = op.attrs().Get<bool>("adj_y")})};
});

}  // namespace
}  // namespace runnel
