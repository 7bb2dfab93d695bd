// Sparse and ragged tensors. A sparse one is a matrix of coordinates, a vector of values and a
// shape. A ragged one is its values and, for each ragged dimension, where the rows begin and end.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

struct SparseSizes {
  Dim count;
  Dim rank;
};

// In three inputs, from `first` on.
StatusOr<SparseSizes> MatchSparse(ShapeContext& c, int first = 0) {
  SparseSizes sizes;
  RUNNEL_RETURN_IF_ERROR(c.Match(first, {&sizes.count, &sizes.rank}));
  RUNNEL_RETURN_IF_ERROR(c.Match(first + 1, {&sizes.count}));
  RUNNEL_RETURN_IF_ERROR(c.Match(first + 2, {&sizes.rank}));
  return sizes;
}

RUNNEL_OP("SparseToDense")
    .Doc(
        "A tensor of that shape, with `sparse_values`, a scalar or a vector, at the indices. With "
        "`validate_indices`, those must be in order and distinct.")
    .Input("sparse_indices: Tindices")
    .Input("output_shape: Tindices")
    .Input("sparse_values: T")
    .Input("default_value: T")
    .Output("dense: T")
    .Attr("validate_indices: bool = true")
    .Attr("T: type")
    .Attr("Tindices: {int32, int64}")
    .ShapeFn([](ShapeContext& c) {
      const Shape& indices = c.shape(0);
      if (indices.rank() > 2) return InvalidArgument("the indices must have at most 2 dimensions");
      if (indices.has_rank()) {
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {indices.rank() == 2 ? indices.dim(1) : 1}));
        if (c.shape(2).rank() > 0)
          RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, {indices.rank() > 0 ? indices.dim(0) : 1}));
      }
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, c.ShapeFromValue(1));
      c.SetOutput(0, shape);
      return c.RequireScalar(3);
    });

RUNNEL_OP("SparseReorder")
    .Doc("The same sparse tensor, with its entries in row-major order.")
    .Input("input_indices: int64")
    .Input("input_values: T")
    .Input("input_shape: int64")
    .Output("output_indices: int64")
    .Output("output_values: T")
    .Attr("T: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const SparseSizes sizes, MatchSparse(c));
      return c.SetOutputs({{sizes.count, sizes.rank}, {sizes.count}});
    });

RUNNEL_OP("SparseReshape")
    .Doc("The coordinates under another shape, of which one size may be -1, and that shape.")
    .Input("input_indices: int64")
    .Input("input_shape: int64")
    .Input("new_shape: int64")
    .Output("output_indices: int64")
    .Output("output_shape: int64")
    .ShapeFn([](ShapeContext& c) {
      Dim count, rank, new_rank;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&count, &rank}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&rank}));
      RUNNEL_RETURN_IF_ERROR(c.Match(2, {&new_rank}));
      return c.SetOutputs({{count, new_rank}, {new_rank}});
    });

RUNNEL_OP("SparseFillEmptyRows")
    .Doc(
        "Gives each empty row `default_value` in its first place. Also tells which were empty, and "
        "where each entry went.")
    .Input("indices: int64")
    .Input("values: T")
    .Input("dense_shape: int64")
    .Input("default_value: T")
    .Output("output_indices: int64")
    .Output("output_values: T")
    .Output("empty_row_indicator: bool")
    .Output("reverse_index_map: int64")
    .Attr("T: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const SparseSizes sizes, MatchSparse(c));
      if (sizes.rank == 0) return InvalidArgument("a scalar has no rows");
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(3));
      const int64_t rows = c.call().values_vary ? kUnknownDim : PartialValue(c, 2).dim(0);
      return c.SetOutputs({{kUnknownDim, sizes.rank}, {kUnknownDim}, {rows}, {sizes.count}});
    });

RUNNEL_OP("SparseTensorDenseMatMul")
    .Doc("The product of a sparse and a dense matrix, either of which may be transposed first.")
    .Input("a_indices: Tindices")
    .Input("a_values: T")
    .Input("a_shape: int64")
    .Input("b: T")
    .Output("product: T")
    .With(FloatingT)
    .Attr("Tindices: {int32, int64} = DT_INT64")
    .Attr("adjoint_a: bool = false")
    .Attr("adjoint_b: bool = false")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(MatchSparse(c).status());
      RUNNEL_ASSIGN_OR_RETURN(const Shape a, SpeltShapeOfRank(c, 2, 2));
      const bool flip_a = c.attrs().Get<bool>("adjoint_a");
      Dim inner = a.dim(flip_a ? 0 : 1), columns;
      RUNNEL_RETURN_IF_ERROR(c.attrs().Get<bool>("adjoint_b") ? c.Match(3, {&columns, &inner})
                                                              : c.Match(3, {&inner, &columns}));
      return c.SetOutputs({{a.dim(flip_a ? 1 : 0), columns}});
    });

RUNNEL_OP("SparseCross")
    .Doc(
        "For each row, every combination of one feature from each sparse and dense matrix: joined "
        "by _X_, or hashed if `hashed_output`.")
    .Input("indices: N * int64")
    .Input("values: sparse_types")
    .Input("shapes: N * int64")
    .Input("dense_inputs: dense_types")
    .Output("output_indices: int64")
    .Output("output_values: out_type")
    .Output("output_shape: int64")
    .Attr("N: int >= 0")
    .Attr("hashed_output: bool")
    .Attr("num_buckets: int >= 0")
    .Attr("hash_key: int")
    .Attr("sparse_types: list({int64, string})")
    .Attr("dense_types: list({int64, string})")
    .Attr("out_type: {int64, string}")
    .Attr("internal_type: {int64, string}")
    .ShapeFn([](ShapeContext& c) {
      const auto sparse = static_cast<int>(c.attrs().Get<int64_t>("N"));
      if (std::ssize(c.attrs().Get<std::vector<DType>>("sparse_types")) != sparse ||
          c.num_inputs() == 0) {
        return InvalidArgument("there must be an input, and values for each list of indices");
      }
      for (int i = 0; i < sparse; ++i) {
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, sparse + i, {c.shape(i).dim(0)}));
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {kUnknownDim, 2}));
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2 * sparse + i, {2}));
      }
      for (int i = 3 * sparse; i < c.num_inputs(); ++i)
        RUNNEL_RETURN_IF_ERROR(ShapeOfRank(c, i, 2).status());
      return c.SetOutputs({{kUnknownDim, 2}, {kUnknownDim}, {2}});
    });

Status PaddedShape(ShapeContext& c) {
  const auto& kinds = c.attrs().Get<std::vector<std::string>>("row_partition_types");
  if (std::ssize(kinds) != c.num_inputs() - 3)
    return InvalidArgument("each partition needs its type");
  RUNNEL_ASSIGN_OR_RETURN(const Shape values, ShapeOfRankAtLeast(c, 1, 1));
  const int64_t ragged_rank = std::ssize(kinds) - std::ranges::count(kinds, "FIRST_DIM_SIZE");
  RUNNEL_ASSIGN_OR_RETURN(const Shape outer, UnknownDims(ragged_rank + 1));
  const Shape known = ConcatShapes(outer, DropFirst(values, 1));
  const std::optional<Integers> asked = KnownIntegers(c, 0);
  if (!asked) return c.SetOutputs({Shape::OfRank(known.rank())});
  if (c.shape(0).rank() == 0) return c.SetOutputs({known});
  const Shape shape(*asked);
  if (!shape.IsCompatibleWith(known))
    return InvalidArgument("the shape ", shape, " does not fit a ragged tensor of ", known);
  return c.SetOutputs({MergeShapes(shape, known)});
}

RUNNEL_OP("RaggedTensorToTensor")
    .Doc(
        "Pads or cuts a ragged tensor to `shape`, in which -1 keeps a size. A partition is "
        "ROW_SPLITS or VALUE_ROWIDS; the second needs a FIRST_DIM_SIZE if it comes first.")
    .Input("shape: Tshape")
    .Input("values: T")
    .Input("default_value: T")
    .Input("row_partition_tensors: num_row_partition_tensors * Tindex")
    .Output("result: T")
    .Attr("T: type")
    .Attr("Tindex: {int32, int64}")
    .Attr("Tshape: {int32, int64}")
    .Attr("num_row_partition_tensors: int >= 1")
    .Attr("row_partition_types: list(string)")
    .ShapeFn(PaddedShape);

void Splits(OpBuilder& op) { op.Attr("Tsplits: {int32, int64} = DT_INT64"); }

// The first `levels` inputs are splits, and the values come next. Returns the values' shape.
StatusOr<Shape> MatchRagged(ShapeContext& c, int levels) {
  for (int i = 0; i < levels; ++i) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {kUnknownDim}));
  return ShapeOfRankAtLeast(c, levels, 1);
}

RUNNEL_OP("RaggedTensorToSparse")
    .Doc("A ragged tensor as a sparse one.")
    .Input("rt_nested_splits: RAGGED_RANK * Tsplits")
    .Input("rt_dense_values: T")
    .Output("sparse_indices: int64")
    .Output("sparse_values: T")
    .Output("sparse_dense_shape: int64")
    .Attr("RAGGED_RANK: int >= 1")
    .Attr("T: type")
    .With(Splits)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape values, MatchRagged(c, c.num_inputs() - 1));
      const int64_t rank = AddSizes(values.rank(), c.num_inputs() - 1);
      return c.SetOutputs({{values.num_elements(), rank}, {values.num_elements()}, {rank}});
    });

RUNNEL_OP("RaggedGather")
    .Doc("The rows of a ragged tensor at `indices`.")
    .Input("params_nested_splits: PARAMS_RAGGED_RANK * Tsplits")
    .Input("params_dense_values: Tvalues")
    .Input("indices: Tindices")
    .Output("output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits")
    .Output("output_dense_values: Tvalues")
    .Attr("Tvalues: type")
    .Attr("Tindices: {int32, int64}")
    .With(Splits)
    .Attr("PARAMS_RAGGED_RANK: int >= 1")
    .Attr("OUTPUT_RAGGED_RANK: int >= 1")
    .ShapeFn([](ShapeContext& c) {
      const int levels = c.num_inputs() - 2;
      RUNNEL_ASSIGN_OR_RETURN(const Shape values, MatchRagged(c, levels));
      if (c.num_outputs() <= levels)
        return InvalidArgument("the result cannot be less ragged than the input");
      RUNNEL_RETURN_IF_ERROR(ShapeOfRank(c, levels + 1, c.num_outputs() - levels).status());
      for (int i = 0; i + 1 < c.num_outputs(); ++i) c.SetOutput(i, {kUnknownDim});
      c.SetOutput(c.num_outputs() - 1, WithDim(values, 0, kUnknownDim));
      return OkStatus();
    });

RUNNEL_OP("RaggedRange")
    .Doc("A Range in each row. The inputs are scalars or vectors.")
    .Input("starts: T")
    .Input("limits: T")
    .Input("deltas: T")
    .Output("rt_nested_splits: Tsplits")
    .Output("rt_dense_values: T")
    .Attr("T: {float, double, int32, int64} = DT_INT32")
    .With(Splits)
    .ShapeFn([](ShapeContext& c) {
      Dim rows;
      bool all_scalars = true;
      for (const int i : {0, 1, 2}) {
        all_scalars &= c.shape(i).rank() == 0;
        if (c.shape(i).rank() > 0) RUNNEL_RETURN_IF_ERROR(c.Match(i, {&rows}));
      }
      return c.SetOutputs({{all_scalars ? 2 : AddSizes(rows, 1)}, {kUnknownDim}});
    });

}  // namespace
}  // namespace runnel
