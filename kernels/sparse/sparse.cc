// Sparse tensors.

#include <numeric>

#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/string/hashes.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

namespace runnel {
namespace {

// The row-major position of each entry in a tensor of that shape.
StatusOr<Integers> PositionsOf(const Tensor& coordinates, int64_t count,
                               std::span<const int64_t> dims) {
  const Indices indices(coordinates);
  Integers positions(count);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      const int64_t index = indices[i * std::ssize(dims) + axis];
      if (index < 0 || index >= dims[axis])
        return InvalidArgument("entry ", i, " lies outside the shape ", Shape(dims));
      positions[i] = positions[i] * dims[axis] + index;
    }
  }
  return positions;
}

Status ToDense(KernelContext& ctx) {
  const Tensor& dense = ctx.output(0);
  const Tensor& values = ctx.input(2);
  const int64_t count = ctx.input(0).shape().rank() > 0 ? ctx.input(0).shape().dim(0) : 1;
  if (count > ctx.input(0).num_elements() && count > 1)
    return InvalidArgument("a scalar has only one entry");
  RUNNEL_ASSIGN_OR_RETURN(const Integers positions,
                          PositionsOf(ctx.input(0), count, dense.shape().dims()));
  if (ctx.attrs().Get<bool>("validate_indices") &&
      std::ranges::adjacent_find(positions, std::greater_equal()) != positions.end()) {
    return InvalidArgument("the indices must be distinct and in row-major order");
  }
  FillElements(dense.dtype(), ctx.input(3).data(), ctx.output_data(0), dense.num_elements());
  for (int64_t i = 0; i < count; ++i) {
    CopyElements(dense.dtype(), ElementAt(values, values.shape().rank() > 0 ? i : 0),
                 OutputAt(ctx, 0, positions[i]), 1);
  }
  return OkStatus();
}
RUNNEL_KERNEL("SparseToDense", ToDense);

// The entries in order of their first `depth` coordinates, and otherwise as they were.
Integers SortedEntries(const Tensor& indices, int64_t depth) {
  const std::span<const int64_t> all = *indices.values<int64_t>();
  const int64_t rank = indices.shape().dim(1);
  Integers order(indices.shape().dim(0));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(all.subspan(a * rank, depth),
                                                all.subspan(b * rank, depth));
  });
  return order;
}

Status Reorder(KernelContext& ctx) {
  const Integers order = SortedEntries(ctx.input(0), ctx.input(2).num_elements());
  RUNNEL_RETURN_IF_ERROR(SetOutputToRows(ctx, 0, ctx.input(0), order));
  return SetOutputToRows(ctx, 1, ctx.input(1), order);
}
RUNNEL_KERNEL("SparseReorder", Reorder);

// A sparse shape may be far past the limit of a dense one, as long as it can be counted.
Status Reshape(KernelContext& ctx) {
  const Shape from(ctx.input<int64_t>(1));
  Integers to = IntegersOf(ctx.input(2));
  if (const auto open = std::ranges::find(to, -1); open != to.end()) {
    *open = 1;
    const int64_t others = Shape(to).num_elements();
    *open = others > 0 ? from.num_elements() / others : kUnknownDim;
  }
  if (!from.is_fully_defined() || Shape(to).num_elements() != from.num_elements()) {
    return InvalidArgument("cannot reshape ", from, " to ", Shape(ctx.input<int64_t>(2)));
  }
  const int64_t count = ctx.input(0).shape().dim(0);
  if (count > ctx.input(0).num_elements() && count > 1)
    return InvalidArgument("a scalar has only one entry");
  RUNNEL_ASSIGN_OR_RETURN(const Integers positions, PositionsOf(ctx.input(0), count, from.dims()));
  const std::span<int64_t> indices = ctx.output<int64_t>(0);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t axis = std::ssize(to) - 1, rest = positions[i]; axis >= 0; rest /= to[axis--])
      indices[i * std::ssize(to) + axis] = rest % to[axis];
  }
  return SetIndexOutput(ctx, 1, to);
}
RUNNEL_KERNEL("SparseReshape", Reshape);

Status FillEmptyRows(KernelContext& ctx) {
  const std::span<const int64_t> indices = ctx.input<int64_t>(0);
  const Tensor& values = ctx.input(1);
  const int64_t rank = ctx.input(2).num_elements();
  const int64_t rows = ctx.input<int64_t>(2)[0];
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(2, {rows}));
  const std::span<bool> empty = ctx.output<bool>(2);
  std::ranges::fill(empty, true);
  for (int64_t i = 0; i < values.num_elements(); ++i) {
    if (indices[i * rank] < 0 || indices[i * rank] >= rows)
      return InvalidArgument("entry ", i, " is in none of the ", rows, " rows");
    empty[indices[i * rank]] = false;
  }
  const int64_t count = values.num_elements() + std::ranges::count(empty, true);
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {count, rank}));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(1, {count}));
  ClearOutput(ctx, 0);
  const std::span<int64_t> filled = ctx.output<int64_t>(0);
  const Integers order = SortedEntries(ctx.input(0), 1);
  auto next = order.begin();
  for (int64_t row = 0, at = 0; row < rows; ++row) {
    if (empty[row]) {
      filled[at * rank] = row;
      CopyElements(values.dtype(), ctx.input(3).data(), OutputAt(ctx, 1, at++), 1);
    }
    for (; next != order.end() && indices[*next * rank] == row; ++next) {
      std::ranges::copy(indices.subspan(*next * rank, rank), &filled[at * rank]);
      ctx.output<int64_t>(3)[*next] = at;
      CopyElements(values.dtype(), ElementAt(values, *next), OutputAt(ctx, 1, at++), 1);
    }
  }
  return OkStatus();
}
RUNNEL_KERNEL("SparseFillEmptyRows", FillEmptyRows);

template <typename T>
Status TimesDense(KernelContext& ctx) {
  const bool flip_a = ctx.attrs().Get<bool>("adjoint_a");
  const std::span<const T> values = ctx.input<T>(1);
  const int64_t columns = ctx.output(0).shape().dim(1);
  RUNNEL_RETURN_IF_ERROR(
      PositionsOf(ctx.input(0), std::ssize(values), ctx.input<int64_t>(2)).status());
  Tensor b = ctx.input(3);
  if (ctx.attrs().Get<bool>("adjoint_b")) {
    const int64_t inner = b.shape().dim(1);
    RUNNEL_ASSIGN_OR_RETURN(b, AllocateTensor(b.dtype(), {inner, columns}));
    StridedCopy(b.dtype(), b.shape(), {0, {1, inner}})
        .Run(ctx, ctx.input(3).data(), MutableData(b));
  }
  ClearOutput(ctx, 0);
  const Indices indices(ctx.input(0));
  const T* const dense = b.values<T>()->data();
  T* const product = ctx.output<T>(0).data();
  const auto add_scaled = simd::GetFusedRows<T>().add_scaled;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    add_scaled(values[i], dense + indices[2 * i + (flip_a ? 0 : 1)] * columns,
               product + indices[2 * i + (flip_a ? 1 : 0)] * columns, columns);
  }
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("SparseTensorDenseMatMul", TimesDense, FloatTypes);

// The features of one input of SparseCross, row by row.
struct Features {
  const Tensor& values;
  Integers splits;

  int64_t CountIn(int64_t row) const { return splits[row + 1] - splits[row]; }
};

StatusOr<std::vector<Features>> FeaturesOf(const KernelContext& ctx) {
  const auto sparse = static_cast<int>(ctx.attrs().Get<int64_t>("N"));
  const int64_t rows = sparse > 0 ? ctx.input<int64_t>(2 * sparse)[0] : ctx.input(0).shape().dim(0);
  if (rows < 0 || rows > INT32_MAX) return InvalidArgument("cannot cross ", rows, " rows");
  std::vector<Features> inputs;
  for (int i = 2 * sparse; i < ctx.num_inputs(); ++i) {
    const bool is_sparse = i < 3 * sparse;
    const Tensor& values = ctx.input(is_sparse ? i - sparse : i);
    if (rows != (is_sparse ? ctx.input<int64_t>(i)[0] : values.shape().dim(0)))
      return InvalidArgument("every input must have ", rows, " rows");
    Integers splits(rows + 1, is_sparse ? 0 : values.shape().dim(1));
    splits[0] = 0;
    for (int64_t entry = 0, last = 0; is_sparse && entry < values.num_elements(); ++entry) {
      const int64_t row = ctx.input<int64_t>(i - 2 * sparse)[2 * entry];
      if (row < last || row >= rows)
        return InvalidArgument("the rows of a sparse input are out of order or range");
      ++splits[(last = row) + 1];
    }
    std::partial_sum(splits.begin(), splits.end(), splits.begin());
    inputs.push_back({values, std::move(splits)});
  }
  return inputs;
}

Status Cross(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Features> inputs, FeaturesOf(ctx));
  const bool hashes = ctx.attrs().Get<bool>("hashed_output");
  const int64_t buckets = ctx.attrs().Get<int64_t>("num_buckets");
  Integers counts(inputs[0].splits.size() - 1, 1);
  int64_t total = 0;
  for (int64_t row = 0; row < std::ssize(counts); total = AddSizes(total, counts[row++])) {
    for (const Features& input : inputs)
      counts[row] = MultiplySizes(counts[row], input.CountIn(row));
  }
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {total, 2}));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(1, {total}));
  for (int64_t row = 0, at = 0; row < std::ssize(counts); ++row) {
    for (int64_t column = 0; column < counts[row]; ++column, ++at) {
      std::ranges::copy(std::array{row, column}, &ctx.output<int64_t>(0)[2 * at]);
      uint64_t hash = ctx.attrs().Get<int64_t>("hash_key");
      int64_t combinations = counts[row];
      for (const Features& input : inputs) {
        combinations /= input.CountIn(row);
        const int64_t index = input.splits[row] + column / combinations % input.CountIn(row);
        const bool is_text = input.values.dtype() == DType::kString;
        const std::string text = is_text ? (*input.values.values<std::string>())[index]
                                         : absl::StrCat(Indices(input.values)[index]);
        hash = JoinFingerprints(hash, is_text ? Fingerprint(text) : Indices(input.values)[index]);
        if (!hashes)
          absl::StrAppend(&ctx.output<std::string>(1)[at], &input == inputs.data() ? "" : "_X_",
                          text);
      }
      if (hashes)
        ctx.output<int64_t>(1)[at] =
            static_cast<int64_t>(hash % (buckets > 0 ? buckets : INT64_MAX));
    }
  }
  return SetIndexOutput(ctx, 2,
                        {std::ssize(counts), counts.empty() ? 0 : std::ranges::max(counts)});
}
RUNNEL_KERNEL("SparseCross", Cross);

}  // namespace
}  // namespace runnel
