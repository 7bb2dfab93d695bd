// Ragged tensors.

#include <cmath>
#include <numeric>

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

namespace runnel {
namespace {

// The splits of each ragged dimension, outermost first.
using Levels = std::vector<Integers>;

// Each level's splits must end where the next level's rows, or the values, do.
Status CheckLevels(const Levels& levels, int64_t values) {
  for (size_t i = 0; i < levels.size(); ++i) {
    const Integers& splits = levels[i];
    const int64_t end = i + 1 < levels.size() ? std::ssize(levels[i + 1]) - 1 : values;
    if (!splits.empty() && splits.front() == 0 && splits.back() == end &&
        std::ranges::is_sorted(splits))
      continue;
    return InvalidArgument("the splits of ragged dimension ", i + 1, " must rise from 0 to ", end);
  }
  return levels.empty() ? InvalidArgument("no dimension is ragged") : OkStatus();
}

// In the first `count` inputs, which the values follow.
StatusOr<Levels> ReadLevels(const KernelContext& ctx, int count) {
  Levels levels(count);
  for (int i = 0; i < count; ++i) levels[i] = IntegersOf(ctx.input(i));
  RUNNEL_RETURN_IF_ERROR(CheckLevels(levels, ctx.input(count).shape().dim(0)));
  return levels;
}

// The smallest dense shape that holds the tensor.
Integers BoundingShape(const Levels& levels, const Shape& values) {
  Integers dims = {std::ssize(levels[0]) - 1};
  for (const Integers& splits : levels) {
    int64_t longest = 0;
    for (size_t i = 1; i < splits.size(); ++i)
      longest = std::max(longest, splits[i] - splits[i - 1]);
    dims.push_back(longest);
  }
  dims.insert(dims.end(), values.dims().begin() + 1, values.dims().end());
  return dims;
}

// Calls `visit` with the coordinates of each row of the values, in order.
void ForEachValue(const Levels& levels,
                  FunctionRef<void(int64_t value, const Integers& coordinates)> visit) {
  Integers rows(levels.size());
  Integers coordinates(levels.size() + 1);
  for (int64_t value = 0; value < levels.back().back(); ++value) {
    int64_t item = value;
    for (size_t level = levels.size(); level-- > 0; item = rows[level]) {
      while (levels[level][rows[level] + 1] <= item) ++rows[level];
      coordinates[level + 1] = item - levels[level][rows[level]];
    }
    coordinates[0] = item;
    visit(value, coordinates);
  }
}

StatusOr<Levels> ReadPartitions(const KernelContext& ctx) {
  const auto& kinds = ctx.attrs().Get<std::vector<std::string>>("row_partition_types");
  Levels levels;
  int64_t rows = kUnknownDim;
  for (int i = 0; i < std::ssize(kinds); ++i) {
    const Integers given = IntegersOf(ctx.input(3 + i));
    if (kinds[i] == "FIRST_DIM_SIZE" && i == 0 && given.size() == 1 && given[0] <= INT32_MAX) {
      rows = given[0];
    } else if (kinds[i] == "ROW_SPLITS" && !given.empty()) {
      rows = levels.emplace_back(given).back();
    } else if (kinds[i] == "VALUE_ROWIDS" && rows >= 0 && rows <= INT32_MAX &&
               std::ranges::is_sorted(given)) {
      RUNNEL_RETURN_IF_ERROR(ReadIndices(ctx.input(3 + i), rows, "value_rowids").status());
      Integers& splits = levels.emplace_back(rows + 1);
      for (const int64_t row : given) ++splits[row + 1];
      std::partial_sum(splits.begin(), splits.end(), splits.begin());
      rows = std::ssize(given);
    } else {
      return InvalidArgument("partition ", i, " is not a valid ", kinds[i]);
    }
  }
  RUNNEL_RETURN_IF_ERROR(CheckLevels(levels, ctx.input(1).shape().dim(0)));
  return levels;
}

Status ToTensor(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Levels levels, ReadPartitions(ctx));
  const Tensor& values = ctx.input(1);
  const Tensor& filler = ctx.input(2);
  Integers dims = BoundingShape(levels, values.shape());
  const Shape& asked = ctx.call().expected_outputs[0].shape;
  for (int axis = 0; axis < asked.rank(); ++axis)
    dims[axis] = asked.dim(axis) < 0 ? dims[axis] : asked.dim(axis);
  const Shape shape(dims);
  RUNNEL_ASSIGN_OR_RETURN(const Shape both, BroadcastShapes(filler.shape(), shape));
  if (both != shape) return InvalidArgument("default_value does not broadcast to ", shape);
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, shape));
  StridedCopy(values.dtype(), shape, StridedView::Broadcast(filler.shape(), shape.rank()))
      .Run(ctx, filler.data(), ctx.output_data(0));
  const int64_t size = RowSize(values.shape());
  if (size == 0) return OkStatus();
  ForEachValue(levels, [&](int64_t value, const Integers& coordinates) {
    int64_t position = 0;
    for (size_t axis = 0; axis < coordinates.size(); ++axis) {
      if (coordinates[axis] >= dims[axis]) return;
      position = position * dims[axis] + coordinates[axis];
    }
    CopyElements(values.dtype(), ElementAt(values, value * size), OutputAt(ctx, 0, position * size),
                 size);
  });
  return OkStatus();
}
RUNNEL_KERNEL("RaggedTensorToTensor", ToTensor);

Status ToSparse(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Levels levels, ReadLevels(ctx, ctx.num_inputs() - 1));
  const Tensor& values = ctx.input(ctx.num_inputs() - 1);
  const Integers dims = BoundingShape(levels, values.shape());
  CopyElements(values.dtype(), values.data(), ctx.output_data(1), values.num_elements());
  int64_t* indices = ctx.output<int64_t>(0).data();
  const int64_t size = RowSize(values.shape());
  if (size == 0) return SetIndexOutput(ctx, 2, dims);
  ForEachValue(levels, [&](int64_t /*value*/, const Integers& coordinates) {
    for (int64_t i = 0; i < size; ++i, indices += dims.size()) {
      std::ranges::copy(coordinates, indices);
      for (int64_t axis = std::ssize(dims) - 1, rest = i; axis >= std::ssize(coordinates);
           rest /= dims[axis--])
        indices[axis] = rest % dims[axis];
    }
  });
  return SetIndexOutput(ctx, 2, dims);
}
RUNNEL_KERNEL("RaggedTensorToSparse", ToSparse);

Status Gather(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Levels levels, ReadLevels(ctx, ctx.num_inputs() - 2));
  const Tensor& indices = ctx.input(ctx.num_inputs() - 1);
  RUNNEL_RETURN_IF_ERROR(ReadIndices(indices, std::ssize(levels[0]) - 1, "indices").status());
  int output = 0;
  // The inner dimensions of the indices become ragged ones whose rows have one length.
  for (; output + 1 < indices.shape().rank(); ++output) {
    RUNNEL_RETURN_IF_ERROR(
        ctx.AllocateOutput(output, {SubShape(indices.shape(), 0, output + 1).num_elements() + 1}));
    for (int64_t i = 0; i < ctx.output(output).num_elements(); ++i)
      IndexWriter(ctx, output).Set(i, i * indices.shape().dim(output + 1));
  }
  Integers rows = IntegersOf(indices);
  for (const Integers& splits : levels) {
    Integers items;
    Integers ends = {0};
    for (const int64_t row : rows) {
      for (int64_t item = splits[row]; item < splits[row + 1]; ++item) items.push_back(item);
      ends.push_back(std::ssize(items));
    }
    RUNNEL_RETURN_IF_ERROR(SetIndexOutput(ctx, output++, ends));
    rows = std::move(items);
  }
  return SetOutputToRows(ctx, output, ctx.input(ctx.num_inputs() - 2), rows);
}
RUNNEL_KERNEL("RaggedGather", Gather);

template <typename T>
Status Range(KernelContext& ctx) {
  const auto operand = [&](int input, int64_t row) {
    return ctx.input<T>(input)[ctx.input(input).shape().rank() > 0 ? row : 0];
  };
  Integers splits(ctx.output(0).num_elements());
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    const long double count =
        std::ceil((static_cast<long double>(operand(1, row)) - operand(0, row)) / operand(2, row));
    if (operand(2, row) == 0 || !(count <= kMaxElements))
      return InvalidArgument("the range of row ", row, " has no end");
    splits[row + 1] = AddSizes(splits[row], static_cast<int64_t>(std::max(count, 0.0L)));
  }
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(1, {splits.back()}));
  const std::span<T> values = ctx.output<T>(1);
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i)
      values[i] = operand(0, row) + static_cast<T>(i - splits[row]) * operand(2, row);
  }
  return SetIndexOutput(ctx, 0, splits);
}
RUNNEL_TYPED_KERNEL("RaggedRange", Range, NumberTypes);

}  // namespace
}  // namespace runnel
