// Reductions and scans.

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::gradients {
namespace {

// An int32 for each axis of the input: 1 if it is reduced, and otherwise 0.
Output ReducedAxes(S s, Op op) {
  const Output rank = ops::Rank(s, op.input(0));
  const Output given = As(s, op.input(1), DType::kInt32);
  const Output axes = ops::SelectV2(s, given < 0, given + rank, given);
  return ops::Minimum(s, ops::UnsortedSegmentSum(s, ops::OnesLike(s, axes), axes, rank), 1);
}

// `reduced`, which has the shape of the result, with size 1 on the reduced axes.
Output Kept(S s, Op op, Value reduced) {
  if (op.attrs().Get<bool>("keep_dims") || reduced.shape().rank() == 0) return reduced;
  return ops::Reshape(s, reduced,
                      ops::SelectV2(s, ReducedAxes(s, op) > 0, 1, ops::Shape(s, op.input(0))));
}

Outputs SumGradient(S s, Op op, Dy dy) {
  return {ops::BroadcastTo(s, Kept(s, op, dy[0]), ops::Shape(s, op.input(0))), {}};
}
RUNNEL_GRADIENT("Sum", SumGradient);

RUNNEL_GRADIENT("Mean", [](S s, Op op, Dy dy) {
  const auto size_of = [&](Value value) {
    return ops::Cast(s, ops::Size(s, value, {.out_type = DType::kInt64}), DType::kDouble);
  };
  const Output inputs = size_of(op.input(0));
  const Output share = dy[0] / ops::Cast(s, inputs / size_of(dy[0]), dy[0].dtype());
  return SumGradient(s, op, std::span(&share, 1));
});

// Ties share the gradient equally.
RUNNEL_GRADIENTS({"Max", "Min"}, [](S s, Op op, Dy dy) -> Outputs {
  const Output is_chosen = ops::Cast(s, op.input(0) == Kept(s, op, op.output(0)), dy[0].dtype());
  const Output ties = ops::Sum(s, is_chosen, op.input(1), {.keep_dims = true});
  return {is_chosen * (Kept(s, op, dy[0]) / ties), {}};
});

RUNNEL_GRADIENT("EuclideanNorm", [](S s, Op op, Dy dy) -> Outputs {
  return {op.input(0) * Kept(s, op, ops::DivNoNan(s, dy[0], op.output(0))), {}};
});

// The product of the others is that of those before times that of those after, so nothing is
// divided.
RUNNEL_GRADIENT("Prod", [](S s, Op op, Dy dy) -> Outputs {
  const Output is_reduced = ReducedAxes(s, op);
  const Output order = ops::TopKV2(s, is_reduced, ops::Size(s, is_reduced)).indices;
  const Output x = ops::Transpose(s, op.input(0), order);
  const Output factors =
      ops::Prod(s, ops::SelectV2(s, is_reduced > 0, ops::Shape(s, op.input(0)), 1), 0);
  const Output columns = ops::Reshape(s, x, ops::Pack(s, {factors, ops::Size(s, dy[0])}));
  const Output others = ops::Cumprod(s, columns, 0, {.exclusive = true}) *
                        ops::Cumprod(s, columns, 0, {.exclusive = true, .reverse = true});
  const Output dx = ops::Reshape(s, others * ops::Reshape(s, dy[0], {-1}), ops::Shape(s, x));
  return {ops::Transpose(s, dx, ops::InvertPermutation(s, order)), {}};
});

// For each element, the sum over the results that it went into.
Output SumOverLater(S s, Op op, Value values) {
  return ops::Cumsum(s, values, op.input(1),
                     {.exclusive = op.attrs().Get<bool>("exclusive"),
                      .reverse = !op.attrs().Get<bool>("reverse")});
}

RUNNEL_GRADIENT("Cumsum",
                [](S s, Op op, Dy dy) -> Outputs { return {SumOverLater(s, op, dy[0]), {}}; });

// Dividing by an element serves all but the first zero, for which the products are taken without
// it.
RUNNEL_GRADIENT("Cumprod", [](S s, Op op, Dy dy) -> Outputs {
  const Output x = op.input(0);
  const Output zeros = ops::Cast(s, x == 0, DType::kInt32);
  const Output is_first_zero =
      zeros * ops::Cumsum(s, zeros, op.input(1), {.reverse = op.attrs().Get<bool>("reverse")}) == 1;
  const Output without =
      CallLike(s, op, "Cumprod", {ops::SelectV2(s, is_first_zero, 1, x), op.input(1)});
  return {ops::SelectV2(s, is_first_zero, SumOverLater(s, op, dy[0] * without),
                        ops::DivNoNan(s, SumOverLater(s, op, dy[0] * op.output(0)), x)),
          {}};
});

}  // namespace
}  // namespace runnel::gradients
