// Parsing tf.Examples into tensors.

#include "runnel/core/io/tfrecord/example.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

namespace runnel {
namespace {

using Strings = std::vector<std::string>;
using DTypes = std::vector<DType>;

// One feature of all the records.
struct Column {
  std::string key;
  ExampleColumn parsed;

  int64_t rows() const { return std::ssize(parsed.splits) - 1; }
  int64_t CountIn(int64_t row) const { return parsed.splits[row + 1] - parsed.splits[row]; }
  int64_t LargestCount() const {
    int64_t largest = 0;
    for (int64_t row = 0; row < rows(); ++row) largest = std::max(largest, CountIn(row));
    return largest;
  }
};

// The sparse keys, then the dense, then the ragged, wherever this version of the op has them.
Strings KeysOf(const KernelContext& ctx, int first_default) {
  Strings keys;
  for (int i = 2; i < first_default; ++i)
    std::ranges::copy(ctx.input<std::string>(i), std::back_inserter(keys));
  for (const char* attr : {"sparse_keys", "dense_keys"}) {
    if (ctx.attrs().Find(attr))
      std::ranges::copy(ctx.attrs().Get<Strings>(attr), std::back_inserter(keys));
  }
  return keys;
}

// The outputs are `step` apart. A single record has no dimension for the batch.
Status SetSparse(const KernelContext& ctx, int output, int step, const Column& column) {
  const bool is_batch = ctx.input(0).shape().rank() == 1;
  Integers indices;
  for (int64_t row = 0; row < column.rows(); ++row) {
    for (int64_t i = 0; i < column.CountIn(row); ++i) {
      if (is_batch) indices.push_back(row);
      indices.push_back(i);
    }
  }
  RUNNEL_RETURN_IF_ERROR(SetIndexOutput(
      ctx, output, {column.parsed.values.num_elements(), is_batch ? 2 : 1}, indices));
  RUNNEL_RETURN_IF_ERROR(ctx.SetOutput(output + step, column.parsed.values));
  return SetIndexOutput(
      ctx, output + 2 * step,
      is_batch ? Integers{column.rows(), column.LargestCount()} : Integers{column.LargestCount()});
}

Status SetDense(const KernelContext& ctx, int output, const Column& column, Shape shape,
                const Tensor& fallback) {
  const bool is_padded = !shape.is_fully_defined();
  const int64_t unit = is_padded ? RowSize(shape) : shape.num_elements();
  if (is_padded ? fallback.num_elements() != 1 || unit == 0
                : fallback.num_elements() != 0 && fallback.num_elements() != unit) {
    return InvalidArgument("a default of shape ", fallback.shape(), " does not suit the shape ",
                           shape);
  }
  if (is_padded) shape = WithDim(shape, 0, column.LargestCount() / unit);
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(output, ConcatShapes(ctx.input(0).shape(), shape)));
  const int64_t size = shape.num_elements();
  for (int64_t row = 0; row < column.rows(); ++row) {
    const int64_t count = column.CountIn(row);
    void* const target = OutputAt(ctx, output, row * size);
    if (!is_padded && !column.parsed.present[row]) {
      if (fallback.num_elements() != size)
        return InvalidArgument("record ", row, " lacks it, and it has no default");
      CopyElements(fallback.dtype(), fallback.data(), target, size);
      continue;
    }
    if (is_padded ? count % unit != 0 : count != size) {
      return InvalidArgument("record ", row, " has ", count, " values, not ",
                             is_padded ? "a multiple of " : "", unit);
    }
    if (is_padded) FillElements(fallback.dtype(), fallback.data(), target, size);
    CopyElements(fallback.dtype(), ElementAt(column.parsed.values, column.parsed.splits[row]),
                 target, count);
  }
  return OkStatus();
}

Status Parse(KernelContext& ctx) {
  const Attrs& attrs = ctx.attrs();
  DTypes dtypes;
  for (const char* attr : {"sparse_types", "Tdense", "ragged_value_types"}) {
    if (attrs.Find(attr)) std::ranges::copy(attrs.Get<DTypes>(attr), std::back_inserter(dtypes));
  }
  const auto sparse = static_cast<int>(attrs.Get<DTypes>("sparse_types").size());
  const auto dense = static_cast<int>(attrs.Get<DTypes>("Tdense").size());
  const int ragged = static_cast<int>(dtypes.size()) - sparse - dense;
  const int first_default = ctx.num_inputs() - dense;
  const Strings keys = KeysOf(ctx, first_default);
  if (keys.size() != dtypes.size())
    return InvalidArgument("there are ", keys.size(), " keys for ", dtypes.size(), " features");
  RUNNEL_ASSIGN_OR_RETURN(std::vector<ExampleColumn> parsed,
                          ParseExamples(ctx.input<std::string>(0), keys, dtypes));
  for (int i = 0; i < std::ssize(keys); ++i) {
    const Column column = {keys[i], std::move(parsed[i])};
    Status status;
    if (i < sparse) {
      status = SetSparse(ctx, i, sparse, column);
    } else if (i < sparse + dense) {
      status = SetDense(ctx, 2 * sparse + i, column,
                        attrs.Get<std::vector<Shape>>("dense_shapes")[i - sparse],
                        ctx.input(first_default + i - sparse));
    } else {
      status = ctx.SetOutput(2 * sparse + i, column.parsed.values);
      if (status.ok())
        status =
            SetIndexOutput(ctx, 2 * sparse + ragged + i,
                           ctx.input(0).shape().rank() == 1 ? column.parsed.splits : Integers());
    }
    RUNNEL_RETURN_IF_ERROR(status.WithContext(absl::StrCat("feature '", column.key, "'")));
  }
  return OkStatus();
}

StatusOr<Kernel> PrepareParse(PrepareContext& ctx) {
  ctx.ProvideOutputs();
  return Parse;
}
RUNNEL_KERNEL("ParseExampleV2", PrepareParse);
RUNNEL_KERNEL("ParseExample", PrepareParse);
RUNNEL_KERNEL("ParseSingleExample", PrepareParse);

}  // namespace
}  // namespace runnel
