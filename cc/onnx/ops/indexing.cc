// Ops that read or write at indices.

#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

// x[..., index, ...], which the compiler reads in place, and which keeps what is known of a shape.
Output TakeOne(const Scope& s, const Output& x, int axis, int64_t index) {
  Integers begin(axis + 1);
  begin[axis] = index;
  const int64_t bit = int64_t{1} << axis;
  return ops::StridedSlice(s, x, begin, begin, Integers(axis + 1, 1),
                           {.begin_mask = bit - 1, .end_mask = bit - 1, .shrink_axis_mask = bit});
}

// As StoredConstant gives one: its bytes, with a last dimension for those of each element.
bool IsUnalignedWeight(const Output& x) {
  return x.operation().type() == "Bitcast" &&
         x.operation().input(0).shape().rank() > x.shape().rank();
}

Outputs Gather(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Shape indices = node.input(1).shape();
  int64_t axis = node.Int("axis", 0);
  if (axis >= 0 || x.shape().has_rank()) axis = AxisOf(axis, x);
  const std::optional<Integers> known =
      indices.num_elements() == 1 ? node.integers(1) : std::nullopt;
  if (known && axis >= 0 && indices.rank() == 0)
    return {TakeOne(s, x, static_cast<int>(axis), known->front())};
  if (known && x.shape().rank() == 1)
    return {ops::Reshape(s, TakeOne(s, x, 0, known->front()), Integers(indices.rank(), 1))};
  const Output places = IndexInput(s, node, 1, SizeAt(s, x, axis));
  if (axis != 0 || !IsUnalignedWeight(x)) return {ops::GatherV2(s, x, places, axis)};
  // Only the rows that are read need be aligned, so a table of embeddings stays in its file.
  return {ops::Bitcast(s, ops::GatherV2(s, x.operation().input(0), places, 0), x.dtype())};
}
RUNNEL_ONNX_OP("Gather", Gather, {.attributes = "axis"});

// The rank that the data and the indices share.
int CommonRank(const OnnxNode& node) {
  const Shape indices = node.input(1).shape();
  const int rank = RankOf(node.input(indices.has_rank() ? 1 : 0));
  Require(node.input(0).shape().IsCompatibleWith(Shape::OfRank(rank)),
          "the data and the indices differ in rank");
  return rank;
}

Outputs GatherElements(const Scope& s, const OnnxNode& node) {
  const int rank = CommonRank(node);
  const int axis = AxisOf(node.Int("axis", 0), rank);
  const Output size = SizeAt(s, node.input(0), axis);
  const Output indices = MoveAxis(s, IndexInput(s, node, 1, size), rank, axis, -1);
  Output x = MoveAxis(s, node.input(0), rank, axis, -1);
  // Along the other axes, the indices may cover only a part of the data.
  const Shape covered = WithDim(indices.shape(), -1, 0);
  if (rank > 1 && (!covered.is_fully_defined() || covered != WithDim(x.shape(), -1, 0)))
    x = ops::Slice(s, x, Integers(rank), Join(s, {ShapeOf(s, indices)[Slice{.end = -1}], -1}));
  const Output y = ops::GatherV2(s, x, indices, rank - 1, {.batch_dims = rank - 1});
  return {MoveAxis(s, y, rank, -1, axis)};
}
RUNNEL_ONNX_OP("GatherElements", GatherElements, {.attributes = "axis"});

// For each element of a tensor of that shape and rank, its position along each of the first
// `count` axes.
Outputs Grid(const Scope& s, const Output& shape, int rank, int count) {
  Outputs grid(count);
  for (int axis = 0; axis < count; ++axis)
    grid[axis] = ops::BroadcastTo(s, Positions(s, shape[axis], rank - 1 - axis), shape);
  return grid;
}

// Input 1, whose innermost vectors are coordinates in input 0, from the axis `first` on.
Output Coordinates(const Scope& s, const OnnxNode& node, int64_t first) {
  const Output depth = ops::Reshape(s, SizeAt(s, node.input(1), -1), {1});
  const Output sizes = ops::Slice(s, ShapeOf(s, node.input(0)), Integers{first}, depth);
  return IndexInput(s, node, 1, sizes);
}

Outputs GatherND(const Scope& s, const OnnxNode& node) {
  const int64_t batch_dims = node.Int("batch_dims", 0);
  Output coordinates = Coordinates(s, node, batch_dims);
  if (batch_dims != 0) {
    const int rank = RankOf(coordinates);
    Require(batch_dims > 0 && batch_dims < rank, "batch_dims is out of range");
    const Output shape = Join(s, {ShapeOf(s, coordinates)[Slice{.end = -1}], 1});
    Outputs parts = Grid(s, shape, rank, static_cast<int>(batch_dims));
    parts.push_back(coordinates);
    coordinates = ops::ConcatV2(s, parts, -1);
  }
  return {ops::GatherNd(s, node.input(0), coordinates)};
}
RUNNEL_ONNX_OP("GatherND", GatherND, {.attributes = "batch_dims"});

Output ScatterProduct(const Scope& s, const Output& x, const Output& coordinates,
                      const Output& updates) {
  const Output shape = ShapeOf(s, x);
  const Output count = ops::Size(s, x, {.out_type = DType::kInt64});
  const Output targets = ops::GatherNd(s, ops::Reshape(s, Positions(s, count), shape), coordinates);
  return x * ops::Reshape(s, ops::UnsortedSegmentProd(s, updates, targets, count), shape);
}

Output Scatter(const Scope& s, const Output& x, const Output& coordinates, const Output& updates,
               const std::string& reduction) {
  if (reduction == "none") return ops::TensorScatterUpdate(s, x, coordinates, updates);
  if (x.dtype() == DType::kBool) {
    return Scatter(s, CastTo(s, x, DType::kInt64), coordinates, CastTo(s, updates, DType::kInt64),
                   reduction) != 0;
  }
  if (reduction == "add") return ops::TensorScatterAdd(s, x, coordinates, updates);
  if (reduction == "max") return ops::TensorScatterMax(s, x, coordinates, updates);
  if (reduction == "min") return ops::TensorScatterMin(s, x, coordinates, updates);
  Require(reduction == "mul", "the reduction '", reduction, "' is unknown");
  return ScatterProduct(s, x, coordinates, updates);
}

Outputs ScatterElements(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int rank = CommonRank(node);
  const int axis = AxisOf(node.Int("axis", 0), rank);
  Outputs grid = Grid(s, ShapeOf(s, node.input(1)), rank, rank);
  grid[axis] = IndexInput(s, node, 1, SizeAt(s, x, axis));
  return {Scatter(s, x, ops::Pack(s, grid, {.axis = -1}), node.input(2),
                  node.String("reduction", "none"))};
}
RUNNEL_ONNX_OP("Scatter", ScatterElements, {.attributes = "axis"});
RUNNEL_ONNX_OP("ScatterElements", ScatterElements, {.attributes = "axis reduction"});

Outputs ScatterND(const Scope& s, const OnnxNode& node) {
  return {Scatter(s, node.input(0), Coordinates(s, node, 0), node.input(2),
                  node.String("reduction", "none"))};
}
RUNNEL_ONNX_OP("ScatterND", ScatterND, {.attributes = "reduction"});

// Writes each sample's part of a sequence into a cache, from that sample's own position on.
Outputs TensorScatter(const Scope& s, const OnnxNode& node) {
  const Output& cache = node.input(0);
  const Output& update = node.input(1);
  const int axis = AxisOf(node.Int("axis", -2), cache);
  Require(axis > 0, "the axis must not be that of the batch");
  const std::string mode = node.String("mode", "linear");
  Require(mode == "linear" || mode == "circular", "the mode '", mode, "' is unknown");
  Outputs grid = Grid(s, ShapeOf(s, update)[Slice{.end = axis + 1}], axis + 1, axis + 1);
  if (node.has_input(2))
    grid[axis] = grid[axis] + ops::GatherV2(s, VectorInput(s, node, 2), grid[0], 0);
  if (mode == "circular") grid[axis] = ops::FloorMod(s, grid[axis], SizeAt(s, cache, axis));
  return {ops::TensorScatterUpdate(s, cache, ops::Pack(s, grid, {.axis = -1}), update)};
}
RUNNEL_ONNX_OP("TensorScatter", TensorScatter, {.attributes = "axis mode"});

}  // namespace
}  // namespace runnel::onnx
