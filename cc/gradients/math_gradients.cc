#include "runnel/cc/gradients/broadcasting.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;
using OutputSpan = std::span<const Output>;

RUNNEL_GRADIENT("Neg", [](const Scope& s, const Operation&, OutputSpan dy) -> Outputs {
  return {ops::Neg(s, dy[0])};
});

RUNNEL_GRADIENT("Square", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::Mul(s, dy[0], ops::Mul(s, op.input(0), 2))};
});

RUNNEL_GRADIENT("Sqrt", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::RealDiv(s, dy[0], ops::Mul(s, op.output(0), 2))};
});

RUNNEL_GRADIENT("Exp", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::Mul(s, dy[0], op.output(0))};
});

RUNNEL_GRADIENT("Log", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::RealDiv(s, dy[0], op.input(0))};
});

RUNNEL_GRADIENT("Tanh", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::TanhGrad(s, op.output(0), dy[0])};
});

RUNNEL_GRADIENT("Sigmoid", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::SigmoidGrad(s, op.output(0), dy[0])};
});

RUNNEL_GRADIENT("Cast", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::Cast(s, dy[0], op.input(0).dtype())};
});

RUNNEL_GRADIENT("AddN", [](const Scope&, const Operation& op, OutputSpan dy) {
  return Outputs(op.num_inputs(), dy[0]);
});

// `dx` and `dy` have the result's shape.
Outputs ForOperands(const Scope& s, const Operation& op, const Output& dx, const Output& dy) {
  return {Unbroadcast(s, dx, op.input(0)), Unbroadcast(s, dy, op.input(1))};
}

RUNNEL_GRADIENT("AddV2", [](const Scope& s, const Operation& op, OutputSpan dz) {
  return ForOperands(s, op, dz[0], dz[0]);
});

RUNNEL_GRADIENT("Sub", [](const Scope& s, const Operation& op, OutputSpan dz) {
  return ForOperands(s, op, dz[0], ops::Neg(s, dz[0]));
});

RUNNEL_GRADIENT("Mul", [](const Scope& s, const Operation& op, OutputSpan dz) {
  const Output dx = ops::Mul(s, dz[0], op.input(1));
  return ForOperands(s, op, dx, ops::Mul(s, dz[0], op.input(0)));
});

RUNNEL_GRADIENT("RealDiv", [](const Scope& s, const Operation& op, OutputSpan dz) {
  const Output dx = ops::RealDiv(s, dz[0], op.input(1));
  return ForOperands(s, op, dx, ops::Neg(s, ops::Mul(s, dx, op.output(0))));
});

RUNNEL_GRADIENT("SquaredDifference", [](const Scope& s, const Operation& op, OutputSpan dz) {
  const Output dx = ops::Mul(s, dz[0], ops::Mul(s, ops::Sub(s, op.input(0), op.input(1)), 2));
  return ForOperands(s, op, dx, ops::Neg(s, dx));
});

// A tie goes to the first operand.
Outputs ForChosenOperand(const Scope& s, const Operation& op, const Output& first,
                         const Output& dz) {
  const Output dx = ops::SelectV2(s, first, dz, 0);
  return ForOperands(s, op, dx, ops::SelectV2(s, first, 0, dz));
}

RUNNEL_GRADIENT("Maximum", [](const Scope& s, const Operation& op, OutputSpan dz) {
  return ForChosenOperand(s, op, ops::GreaterEqual(s, op.input(0), op.input(1)), dz[0]);
});

RUNNEL_GRADIENT("Minimum", [](const Scope& s, const Operation& op, OutputSpan dz) {
  return ForChosenOperand(s, op, ops::LessEqual(s, op.input(0), op.input(1)), dz[0]);
});

RUNNEL_GRADIENT("SelectV2", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {{},
          Unbroadcast(s, ops::SelectV2(s, op.input(0), dy[0], 0), op.input(1)),
          Unbroadcast(s, ops::SelectV2(s, op.input(0), 0, dy[0]), op.input(2))};
});

// `reduced`, which has the shape of the reduction's result, with size 1 on the reduced axes. The
// arithmetic on shapes folds away when the plan is made.
Output WithReducedAxes(const Scope& s, const Operation& op, const Output& reduced) {
  const Output rank = ops::Rank(s, op.input(0));
  const Output given = ops::Cast(s, op.input(1), DType::kInt32);
  const Output axes = ops::SelectV2(s, ops::Less(s, given, 0), ops::AddV2(s, given, rank), given);
  const Output times_reduced = ops::UnsortedSegmentSum(s, ops::OnesLike(s, axes), axes, rank);
  const Output is_reduced = ops::Greater(s, times_reduced, 0);
  return ops::Reshape(s, reduced, ops::SelectV2(s, is_reduced, 1, ops::Shape(s, op.input(0))));
}

Outputs SumGrad(const Scope& s, const Operation& op, OutputSpan dy) {
  const Output kept = WithReducedAxes(s, op, dy[0]);
  return {ops::BroadcastTo(s, kept, ops::Shape(s, op.input(0))), {}};
}
RUNNEL_GRADIENT("Sum", SumGrad);

RUNNEL_GRADIENT("Mean", [](const Scope& s, const Operation& op, OutputSpan dy) {
  const auto size_of = [&](const Output& value) {
    return ops::Cast(s, ops::Size(s, value, {.out_type = DType::kInt64}), DType::kDouble);
  };
  const Output inputs = size_of(op.input(0));
  const Output count = ops::RealDiv(s, inputs, size_of(op.output(0)));
  const Output share = ops::RealDiv(s, dy[0], ops::Cast(s, count, dy[0].dtype()));
  return SumGrad(s, op, std::span(&share, 1));
});

// Ties share the gradient equally.
RUNNEL_GRADIENT("Max", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  const Output is_max =
      ops::Cast(s, ops::Equal(s, op.input(0), WithReducedAxes(s, op, op.output(0))), dy[0].dtype());
  const Output ties = ops::Sum(s, is_max, op.input(1), {.keep_dims = true});
  return {ops::Mul(s, is_max, ops::RealDiv(s, WithReducedAxes(s, op, dy[0]), ties)), {}};
});

RUNNEL_GRADIENT("MatMul", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  const bool ta = op.attrs().Get<bool>("transpose_a");
  const bool tb = op.attrs().Get<bool>("transpose_b");
  const Output a = op.input(0);
  const Output b = op.input(1);
  return {ta ? ops::MatMul(s, b, dy[0], {.transpose_a = tb, .transpose_b = true})
             : ops::MatMul(s, dy[0], b, {.transpose_b = !tb}),
          tb ? ops::MatMul(s, dy[0], a, {.transpose_a = true, .transpose_b = ta})
             : ops::MatMul(s, a, dy[0], {.transpose_a = !ta})};
});

}  // namespace
}  // namespace runnel
