// Ops that gather and scatter.

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/gradients/ops/derived.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::gradients {
namespace {

using internal::GradientShape;

// The gradient is sparse, so that it costs nothing for the rows of a table that were not used.
Outputs GatheredRows(S s, Op op, Dy dy) {
  const Output rows = ops::Reshape(s, As(s, op.input(1), DType::kInt64), {-1});
  const Output shape = ops::ConcatV2(
      s, {GradientShape(s, rows), GradientShape(s, op.input(0))[Slice{.begin = 1}]}, 0);
  internal::Backpropagation::AddRows(0, ops::Reshape(s, dy[0], shape), rows);
  return Outputs(op.num_inputs());
}
RUNNEL_GRADIENT("Gather", GatheredRows);

Outputs Gathered(S s, Op op, Dy dy, const Input& axis) {
  const Output shape = GradientShape(s, op.input(0));
  const Output numbers = ops::GatherV2(s, NumberElements(s, shape), op.input(1), axis,
                                       {.batch_dims = op.attrs().Get<int64_t>("batch_dims")});
  return OnlyFor(op, 0, SumByNumber(s, dy[0], numbers, shape));
}

RUNNEL_GRADIENT("GatherV2", [](S s, Op op, Dy dy) {
  const Tensor axis = internal::GraphAccess::EndpointOf(op.input(2)).info().constant;
  const bool takes_rows = op.attrs().Get<int64_t>("batch_dims") == 0 && axis.has_value() &&
                          IntegersOf(axis) == std::vector<int64_t>{0};
  return takes_rows ? GatheredRows(s, op, dy) : Gathered(s, op, dy, op.input(2));
});

RUNNEL_GRADIENT("ResourceGather", [](S s, Op op, Dy dy) {
  const int64_t batch_dims = op.attrs().Get<int64_t>("batch_dims");
  return batch_dims == 0 ? GatheredRows(s, op, dy) : Gathered(s, op, dy, batch_dims);
});

Output ScatterLike(S s, Op op, Value updates, Value like) {
  const Output indices = As(s, op.input(1), DType::kInt64);
  return CallLike(s, op, "ScatterNd", {indices, updates, GradientShape(s, like)});
}

RUNNEL_GRADIENTS({"GatherNd", "ResourceGatherNd"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, ScatterLike(s, op, dy[0], op.input(0)));
});
RUNNEL_GRADIENT("ScatterNd", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 1, CallLike(s, op, "GatherNd", {dy[0], op.input(0)}));
});

RUNNEL_GRADIENTS({"TensorScatterAdd", "TensorScatterSub"}, [](S s, Op op, Dy dy) -> Outputs {
  const Output picked = CallLike(s, op, "GatherNd", {dy[0], op.input(1)});
  return {dy[0], {}, op.type() == "TensorScatterAdd" ? picked : -picked};
});

// Ties share the gradient equally.
RUNNEL_GRADIENTS({"TensorScatterMax", "TensorScatterMin"}, [](S s, Op op, Dy dy) -> Outputs {
  const auto at_indices = [&](Value x) { return CallLike(s, op, "GatherNd", {x, op.input(1)}); };
  const Output kept = ops::Cast(s, op.input(0) == op.output(0), dy[0].dtype());
  const Output taken = ops::Cast(s, op.input(2) == at_indices(op.output(0)), dy[0].dtype());
  const Output share = dy[0] / (kept + ScatterLike(s, op, taken, dy[0]));
  return {kept * share, {}, taken * at_indices(share)};
});

RUNNEL_GRADIENT("TopKV2", [](S s, Op op, Dy dy) {
  const Output shape = GradientShape(s, op.input(0));
  const Output row_starts =
      NumberElements(s, shape[Slice{.end = -1}])[{kEllipsis, kNewAxis}] * shape[-1];
  return OnlyFor(op, 0,
                 SumByNumber(s, dy[0], row_starts + As(s, op.output(1), DType::kInt64), shape));
});

RUNNEL_GRADIENTS({"DynamicPartition", "DynamicStitch", "ParallelDynamicStitch",
                  "TensorScatterUpdate", "TensorStridedSliceUpdate", "ExtractImagePatches",
                  "RaggedGather", "RaggedTensorToSparse", "RaggedTensorToTensor",
                  "SparseFillEmptyRows", "SparseReorder", "SparseToDense"},
                 MovedElementsGradient);

}  // namespace
}  // namespace runnel::gradients
