// Ops that find elements: those that are set, distinct, or at a place in an order.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"
#include "runnel/kernels/support/wide_reader.h"

namespace runnel {
namespace {

template <typename T>
Status Where(KernelContext& ctx) {
  WideReader<T> input(ctx.input(0));
  const Shape& shape = ctx.input(0).shape();
  int64_t found = 0;
  input.ForEach(0, shape.num_elements(), [&](int64_t, T value) { found += value != T{0} ? 1 : 0; });
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {found, shape.rank()}));
  int64_t* coordinates = ctx.output<int64_t>(0).data();
  const std::span<const int64_t> dims = shape.dims();
  Integers position(dims.size());
  input.ForEach(0, shape.num_elements(), [&](int64_t, T value) {
    if (value != T{0}) coordinates = std::ranges::copy(position, coordinates).out;
    for (size_t axis = dims.size(); axis-- > 0; position[axis] = 0) {
      if (++position[axis] < dims[axis]) break;
    }
  });
  return OkStatus();
}
using WhereTypes = TypeList<bool, float, double, int32_t, int64_t, uint64_t>;
RUNNEL_TYPED_WIDENING_KERNEL("Where", Where, WhereTypes);

// Bytes that are the same for equal elements: 0 and -0 get the same, and no two NaNs do.
class KeyMaker {
 public:
  void Append(const Tensor& tensor, int64_t index, std::string& key) {
    const void* element = ElementAt(tensor, index);
    if (tensor.dtype() == DType::kString) {
      const auto& text = *static_cast<const std::string*>(element);
      absl::StrAppend(&key, text.size(), ":", text);
    } else if (IsFloating(tensor.dtype())) {
      double number = tensor.dtype() == DType::kFloat ? *static_cast<const float*>(element)
                                                      : *static_cast<const double*>(element);
      if (number == 0) number = 0;
      key.append(reinterpret_cast<const char*>(&number), sizeof(number));
      if (std::isnan(number)) absl::StrAppend(&key, ++nans_);
    } else {
      key.append(static_cast<const char*>(element), SizeOf(tensor.dtype()));
    }
  }

 private:
  int64_t nans_ = 0;
};

Status Unique(KernelContext& ctx) {
  const Tensor& x = ctx.input(0);
  const bool has_axis = ctx.num_inputs() > 1 && ctx.input(1).num_elements() > 0;
  const int axis = has_axis ? *ResolveAxis(Indices(ctx.input(1))[0], x.shape().rank()) : 0;
  const AxisSplit split(x.shape(), axis);
  absl::flat_hash_map<std::string, int64_t> positions;
  KeyMaker keys;
  Integers firsts;
  Integers counts;
  const IndexWriter indices(ctx, 1);
  for (int64_t i = 0; i < split.size; ++i) {
    std::string key;
    for (int64_t j = 0; j < split.outer * split.inner; ++j) {
      keys.Append(x, (j / split.inner * split.size + i) * split.inner + j % split.inner, key);
    }
    const auto [entry, is_new] = positions.try_emplace(std::move(key), std::ssize(firsts));
    if (is_new) {
      firsts.push_back(i);
      counts.push_back(0);
    }
    ++counts[entry->second];
    indices.Set(i, entry->second);
  }
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, WithDim(x.shape(), axis, std::ssize(firsts))));
  for (int64_t i = 0; split.inner > 0 && i < split.outer * std::ssize(firsts); ++i) {
    const int64_t slice = i / std::ssize(firsts) * split.size + firsts[i % std::ssize(firsts)];
    CopyElements(x.dtype(), ElementAt(x, slice * split.inner), OutputAt(ctx, 0, i * split.inner),
                 split.inner);
  }
  return ctx.call().outputs.size() > 2 ? SetIndexOutput(ctx, 2, counts) : OkStatus();
}
RUNNEL_KERNEL("Unique", Unique);
RUNNEL_KERNEL("UniqueV2", Unique);
RUNNEL_KERNEL("UniqueWithCounts", Unique);
RUNNEL_KERNEL("UniqueWithCountsV2", Unique);

Status ListDiff(KernelContext& ctx) {
  KeyMaker keys;
  const auto key_of = [&](int input, int64_t index) {
    std::string key;
    keys.Append(ctx.input(input), index, key);
    return key;
  };
  absl::flat_hash_map<std::string, int64_t> excluded;
  for (int64_t i = 0; i < ctx.input(1).num_elements(); ++i) excluded.try_emplace(key_of(1, i), i);
  Integers kept;
  for (int64_t i = 0; i < ctx.input(0).num_elements(); ++i) {
    if (!excluded.contains(key_of(0, i))) kept.push_back(i);
  }
  RUNNEL_RETURN_IF_ERROR(SetOutputToRows(ctx, 0, ctx.input(0), kept));
  return SetIndexOutput(ctx, 1, kept);
}
RUNNEL_KERNEL("ListDiff", ListDiff);

template <typename T>
bool IsBefore(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(b)) return !std::isnan(a);
  }
  return a < b;
}

template <typename T>
Status ArgSortRows(KernelContext& ctx) {
  const std::span<const T> x = ctx.input<T>(0);
  const std::span<int64_t> order = ctx.output<int64_t>(0);
  if (order.empty()) return OkStatus();
  const size_t width = x.size() / order.size();
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(x.subspan(a * width, width),
                                                x.subspan(b * width, width), IsBefore<T>);
  });
  return OkStatus();
}
using SortedTypes = TypeList<bool, float, double, int32_t, int64_t, uint64_t, std::string>;
RUNNEL_TYPED_KERNEL("RunnelArgSortRows", ArgSortRows, SortedTypes);

template <typename T>
Status SearchSorted(KernelContext& ctx) {
  const bool upper = ctx.call().node.op->name == "UpperBound";
  const std::span<const T> values = ctx.input<T>(1);
  const int64_t size = ctx.input(0).shape().dim(1);
  const int64_t count = ctx.input(1).shape().dim(1);
  const T* const sorted = ctx.input<T>(0).data();
  const IndexWriter output(ctx, 0);
  ctx.ParallelFor(std::ssize(values), /*cost=*/40, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* row = sorted + i / count * size;
      output.Set(i, (upper ? std::upper_bound(row, row + size, values[i])
                           : std::lower_bound(row, row + size, values[i])) -
                        row);
    }
  });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("LowerBound", SearchSorted, NumberTypes);
RUNNEL_TYPED_KERNEL("UpperBound", SearchSorted, NumberTypes);

}  // namespace
}  // namespace runnel
