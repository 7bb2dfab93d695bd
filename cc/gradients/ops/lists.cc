// Lists, optionals and TensorArrays. The gradient of a list is a list, whose unset items are zeros.

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/list_ops.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::gradients {
namespace {

constexpr int kAnyShape = -1;

Output ItemLike(S s, Value list, Value index, Value like) {
  return ops::TensorListGetItem(s, list, index, ops::Shape(s, like), like.dtype());
}
Output RowsLike(S s, Value list, Value indices, Value like) {
  return ops::TensorListGather(s, list, indices, RowShape(s, like), like.dtype());
}
Output ResizedLike(S s, Value list, Value like) {
  return ops::TensorListResize(s, list, ops::TensorListLength(s, like));
}

RUNNEL_GRADIENT("TensorListFromTensor", [](S s, Op op, Dy dy) {
  const Output rows = ops::TensorListStack(s, dy[0], RowShape(s, op.input(0)), op.input(0).dtype());
  return OnlyFor(op, 0, ops::Reshape(s, rows, ops::Shape(s, op.input(0))));
});

RUNNEL_GRADIENT("TensorListStack", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ops::TensorListFromTensor(s, dy[0], kAnyShape));
});

RUNNEL_GRADIENT("TensorListConcatV2", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ops::TensorListSplit(s, dy[0], kAnyShape, op.output(1)));
});

RUNNEL_GRADIENT("TensorListSplit", [](S s, Op op, Dy dy) {
  const Output piece = ops::ConcatV2(s, {{-1}, RowShape(s, op.input(0))}, 0);
  return OnlyFor(op, 0,
                 ops::TensorListConcatV2(s, dy[0], piece, op.input(2), op.input(0).dtype()).tensor);
});

RUNNEL_GRADIENT("TensorListGetItem", [](S s, Op op, Dy dy) {
  const Output zeros =
      ops::TensorListReserve(s, kAnyShape, ops::TensorListLength(s, op.input(0)), dy[0].dtype());
  return OnlyFor(op, 0, ops::TensorListSetItem(s, zeros, op.input(1), dy[0]));
});

RUNNEL_GRADIENT("TensorListSetItem", [](S s, Op op, Dy dy) -> Outputs {
  const Output d_item = ItemLike(s, dy[0], op.input(1), op.input(2));
  const Output rest = ops::TensorListSetItem(s, dy[0], op.input(1), ops::ZerosLike(s, d_item));
  return {op.attrs().Get<bool>("resize_if_index_out_of_bounds") ? ResizedLike(s, rest, op.input(0))
                                                                : rest,
          {},
          d_item};
});

RUNNEL_GRADIENT("TensorListGather", [](S s, Op op, Dy dy) {
  const auto [indices, places] = ops::Unique(s, op.input(1));
  const Output sums = ops::UnsortedSegmentSum(s, dy[0], places, ops::Size(s, indices));
  return OnlyFor(
      op, 0,
      ops::TensorListScatterV2(s, sums, indices, kAnyShape, ops::TensorListLength(s, op.input(0))));
});

// Of rows that go to one index, only the last stays.
Output ScatteredRows(S s, Value d_list, Value indices, Value rows) {
  const Output positions = ops::Range(s, 0, ops::Size(s, indices), 1);
  const auto [distinct, places] = ops::Unique(s, indices);
  const Output last = ops::UnsortedSegmentMax(s, positions, places, ops::Size(s, distinct));
  const Output d_rows = RowsLike(s, d_list, indices, rows);
  return ops::Select(s, ops::GatherV2(s, last, places, 0) == positions, d_rows,
                     ops::ZerosLike(s, d_rows));
}

RUNNEL_GRADIENTS({"TensorListScatter", "TensorListScatterV2"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ScatteredRows(s, dy[0], op.input(1), op.input(0)));
});

RUNNEL_GRADIENT("TensorListScatterIntoExistingList", [](S s, Op op, Dy dy) -> Outputs {
  const Output rest =
      ops::TensorListScatterIntoExistingList(s, dy[0], ops::ZerosLike(s, op.input(1)), op.input(2));
  return {ResizedLike(s, rest, op.input(0)), ScatteredRows(s, dy[0], op.input(2), op.input(1)), {}};
});

RUNNEL_GRADIENT("TensorListPushBack", [](S s, Op op, Dy dy) -> Outputs {
  const auto [rest, d_item] =
      ops::TensorListPopBack(s, dy[0], ops::Shape(s, op.input(1)), op.input(1).dtype());
  return {rest, d_item};
});

RUNNEL_GRADIENT("TensorListPopBack", [](S s, Op op, Dy dy) {
  const Output rest =
      dy[0].empty() ? ops::TensorListReserve(s, kAnyShape, ops::TensorListLength(s, op.output(0)),
                                             op.output(1).dtype())
                    : dy[0];
  return OnlyFor(op, 0, ops::TensorListPushBack(s, rest, OrZeros(s, op, dy, 1)));
});

RUNNEL_GRADIENT("TensorListResize", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ResizedLike(s, dy[0], op.input(0)));
});

RUNNEL_GRADIENT("OptionalFromValue", [](S s, Op op, Dy dy) {
  const auto& types = op.attrs().Get<std::vector<DType>>("Toutput_types");
  return ops::OptionalGetValue(s, dy[0], types, std::vector(types.size(), Shape::UnknownRank()));
});

RUNNEL_GRADIENT("OptionalGetValue", [](S s, Op op, Dy dy) -> Outputs {
  return {ops::OptionalFromValue(s, AllOrZeros(s, op, dy))};
});

// The gradients of a TensorArray's items gather in its companion, and that of `flow` only orders
// them.
ops::TensorArrayGradV3Result Companion(S s, Op op, Value flow) {
  return ops::TensorArrayGradV3(s, op.input(0), flow, internal::Backpropagation::Name());
}

RUNNEL_GRADIENTS({"TensorArrayReadV3", "TensorArrayGatherV3"}, [](S s, Op op, Dy dy) {
  const auto [array, flow] = Companion(s, op, op.input(2));
  const char* type =
      op.type() == "TensorArrayReadV3" ? "TensorArrayWriteV3" : "TensorArrayScatterV3";
  return OnlyFor(op, 2, s.Call(type, {array, op.input(1), dy[0], flow}).output(0));
});

RUNNEL_GRADIENTS({"TensorArrayWriteV3", "TensorArrayScatterV3"}, [](S s, Op op, Dy dy) -> Outputs {
  const auto [array, flow] = Companion(s, op, dy[0]);
  const char* type =
      op.type() == "TensorArrayWriteV3" ? "TensorArrayReadV3" : "TensorArrayGatherV3";
  return {{},
          {},
          s.Call(type, {array, op.input(1), flow}, {{"dtype", op.input(2).dtype()}}).output(0),
          flow};
});

RUNNEL_GRADIENT("TensorArrayConcatV3", [](S s, Op op, Dy dy) {
  const auto [array, flow] = Companion(s, op, op.input(1));
  return OnlyFor(op, 1, ops::TensorArraySplitV3(s, array, dy[0], op.output(1), flow));
});

RUNNEL_GRADIENT("TensorArraySplitV3", [](S s, Op op, Dy dy) -> Outputs {
  const auto [array, flow] = Companion(s, op, dy[0]);
  return {{}, ops::TensorArrayConcatV3(s, array, flow, op.input(1).dtype()).value, {}, flow};
});

RUNNEL_GRADIENT("TensorArrayGradV3", [](S, Op op, Dy dy) { return OnlyFor(op, 1, dy[1]); });

}  // namespace
}  // namespace runnel::gradients
