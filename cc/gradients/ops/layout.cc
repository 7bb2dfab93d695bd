// Ops that reshape, reorder, cut and join.

#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

RUNNEL_GRADIENTS({"Identity", "RefIdentity", "Snapshot", "EnsureShape", "PlaceholderWithDefault",
                  "ReadVariableOp", "_UnsafeReadVariable"},
                 PassGradient);
RUNNEL_GRADIENT("IdentityN", [](S, Op, Dy dy) { return Outputs(dy.begin(), dy.end()); });

RUNNEL_GRADIENT("CheckNumerics", [](S s, Op op, Dy dy) -> Outputs {
  return {
      ops::CheckNumerics(s, dy[0], "in the gradient: " + op.attrs().Get<std::string>("message"))};
});

RUNNEL_GRADIENTS({"Reshape", "ExpandDims", "Squeeze"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ops::Reshape(s, dy[0], ops::Shape(s, op.input(0))));
});
RUNNEL_GRADIENT("BroadcastTo", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, Unbroadcast(s, dy[0], op.input(0)));
});
RUNNEL_GRADIENT("Fill", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 1, Unbroadcast(s, dy[0], op.input(1)));
});

RUNNEL_GRADIENT("Tile", [](S s, Op op, Dy dy) {
  const Output pairs =
      ops::Pack(s, {As(s, op.input(1), DType::kInt32), ops::Shape(s, op.input(0))}, {.axis = 1});
  const Output shape = ops::Reshape(s, pairs, {-1});
  return OnlyFor(
      op, 0, ops::Sum(s, ops::Reshape(s, dy[0], shape), ops::Range(s, 0, ops::Size(s, shape), 2)));
});

RUNNEL_GRADIENT("Transpose", [](S s, Op op, Dy dy) {
  const Output order = As(s, op.input(1), DType::kInt32);
  return OnlyFor(
      op, 0,
      ops::Transpose(s, dy[0],
                     ops::InvertPermutation(
                         s, ops::SelectV2(s, order < 0, order + ops::Size(s, order), order))));
});

RUNNEL_GRADIENTS({"ReverseV2", "ReverseSequence"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, CallLike(s, op, op.type(), {dy[0], op.input(1)}));
});
RUNNEL_GRADIENT("Roll", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ops::Roll(s, dy[0], -op.input(1), op.input(2)));
});

RUNNEL_GRADIENTS({"DepthToSpace", "SpaceToDepth"}, [](S s, Op op, Dy dy) -> Outputs {
  return {CallLike(s, op, op.type() == "DepthToSpace" ? "SpaceToDepth" : "DepthToSpace", {dy[0]})};
});

RUNNEL_GRADIENTS({"BatchToSpaceND", "SpaceToBatchND"}, [](S s, Op op, Dy dy) {
  return OnlyFor(
      op, 0,
      CallLike(s, op, op.type() == "BatchToSpaceND" ? "SpaceToBatchND" : "BatchToSpaceND",
               {dy[0], op.input(1), op.input(2)}));
});

RUNNEL_GRADIENTS({"MirrorPad", "MirrorPadGrad"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0,
                 CallLike(s, op, op.type() == "MirrorPad" ? "MirrorPadGrad" : "MirrorPad",
                          {dy[0], op.input(1)}));
});

RUNNEL_GRADIENTS({"Pad", "PadV2"}, [](S s, Op op, Dy dy) {
  const Output before = As(s, op.input(1), DType::kInt32)[{Slice{}, 0}];
  Outputs dx = OnlyFor(op, 0, ops::Slice(s, dy[0], before, ops::Shape(s, op.input(0))));
  if (op.num_inputs() > 2 && IsWanted(2))
    dx[2] = Unbroadcast(s, dy[0] - ops::Pad(s, dx[0], op.input(1)), op.input(2));
  return dx;
});

RUNNEL_GRADIENT("Slice", [](S s, Op op, Dy dy) {
  const Output before = As(s, op.input(1), DType::kInt32);
  const Output after = ops::Shape(s, op.input(0)) - ops::Shape(s, dy[0]) - before;
  return OnlyFor(op, 0, ops::Pad(s, dy[0], ops::Pack(s, {before, after}, {.axis = 1})));
});

RUNNEL_GRADIENT("StridedSlice", [](S s, Op op, Dy dy) {
  const Output shape = As(s, ops::Shape(s, op.input(0)), op.input(1).dtype());
  return OnlyFor(
      op, 0,
      CallLike(s, op, "StridedSliceGrad", {shape, op.input(1), op.input(2), op.input(3), dy[0]}));
});

RUNNEL_GRADIENT("StridedSliceGrad", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 4,
                 CallLike(s, op, "StridedSlice", {dy[0], op.input(1), op.input(2), op.input(3)}));
});

RUNNEL_GRADIENT("Pack", [](S s, Op op, Dy dy) {
  return ops::Unpack(s, dy[0], op.num_inputs(), {.axis = op.attrs().Get<int64_t>("axis")});
});
RUNNEL_GRADIENT("Unpack", [](S s, Op op, Dy dy) -> Outputs {
  return {ops::Pack(s, AllOrZeros(s, op, dy), {.axis = op.attrs().Get<int64_t>("axis")})};
});

Output Rejoined(S s, Op op, Dy dy, Value axis) {
  return dy.size() == 1 ? dy[0] : ops::ConcatV2(s, AllOrZeros(s, op, dy), axis);
}
RUNNEL_GRADIENT("Split",
                [](S s, Op op, Dy dy) { return OnlyFor(op, 1, Rejoined(s, op, dy, op.input(0))); });
RUNNEL_GRADIENT("SplitV",
                [](S s, Op op, Dy dy) { return OnlyFor(op, 0, Rejoined(s, op, dy, op.input(2))); });

RUNNEL_GRADIENTS({"Concat", "ConcatV2"}, [](S s, Op op, Dy dy) {
  const int axis_input = op.type() == "Concat" ? 0 : op.num_inputs() - 1;
  const Output axis = ops::Reshape(s, As(s, op.input(axis_input), DType::kInt32), {});
  Outputs sizes;
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (i != axis_input) sizes.push_back(SizeAlong(s, op.input(i), axis));
  }
  Outputs dx = ops::SplitV(s, dy[0], ops::Pack(s, sizes), axis, std::ssize(sizes));
  dx.emplace(dx.begin() + axis_input);
  return dx;
});

}  // namespace
}  // namespace runnel::gradients
