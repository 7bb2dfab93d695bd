#include "runnel/ops/slicing.h"

#include <algorithm>
#include <optional>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

using Bound = std::optional<int64_t>;

// One item between the brackets of x[...].
struct Item {
  Bound begin;
  Bound end;
  Bound step;
  bool from_start;
  bool to_finish;
  bool is_ellipsis;
  bool is_new_axis;
  bool is_index;
};

std::vector<Item> ItemsOf(const SliceBounds& bounds, const Attrs& masks) {
  std::vector<Item> items(bounds.length);
  const auto fill = [&](const Tensor* values, Bound Item::* member) {
    if (values == nullptr) return;
    const std::vector<int64_t> integers = IntegersOf(*values);
    for (size_t i = 0; i < items.size(); ++i) items[i].*member = integers[i];
  };
  const auto mark = [&](const char* mask, bool Item::* member) {
    const int64_t bits = masks.Get<int64_t>(mask);
    for (size_t i = 0; i < items.size(); ++i) items[i].*member = (bits >> i & 1) != 0;
  };
  fill(bounds.begin, &Item::begin);
  fill(bounds.end, &Item::end);
  fill(bounds.strides, &Item::step);
  mark("begin_mask", &Item::from_start);
  mark("end_mask", &Item::to_finish);
  mark("ellipsis_mask", &Item::is_ellipsis);
  mark("new_axis_mask", &Item::is_new_axis);
  mark("shrink_axis_mask", &Item::is_index);
  return items;
}

StatusOr<AxisSlice> SelectIndex(const Item& item, int64_t size) {
  if (!item.begin || size == kUnknownDim) return AxisSlice{kUnknownDim, 1, 1};
  if (*item.begin < -size || *item.begin >= size) {
    return InvalidArgument("the index ", *item.begin, " is out of range for the size ", size);
  }
  return AxisSlice{*item.begin < 0 ? *item.begin + size : *item.begin, 1, 1};
}

AxisSlice SelectRange(const Item& item, int64_t size) {
  if (!item.step || size == kUnknownDim) return {kUnknownDim, kUnknownDim, kUnknownDim};
  // Any longer step selects the same, and this one cannot overflow.
  const int64_t step = std::clamp(*item.step, -size - 1, size + 1);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = step > 0 ? size : size - 1;
  const auto place = [&](Bound bound, bool is_open, int64_t if_open) -> Bound {
    if (is_open) return if_open;
    if (!bound) return std::nullopt;
    return std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest);
  };
  const Bound begin = place(item.begin, item.from_start, step > 0 ? lowest : highest);
  const Bound end = place(item.end, item.to_finish, step > 0 ? highest : lowest);
  if (!begin || !end) return {kUnknownDim, size == 0 ? 0 : kUnknownDim, kUnknownDim};
  const int64_t count = (*end - *begin + step + (step > 0 ? -1 : 1)) / step;
  return count > 0 ? AxisSlice{*begin, count, step} : AxisSlice{0, 0, 1};
}

}  // namespace

StatusOr<Slicing> ResolveStridedSlice(const Shape& input, const SliceBounds& bounds,
                                      const Attrs& masks) {
  if (bounds.length > kMaxRank)
    return InvalidArgument("a slice has more than ", kMaxRank, " items");
  std::vector<Item> items = ItemsOf(bounds, masks);
  const int64_t ellipses = std::ranges::count(items, true, &Item::is_ellipsis);
  if (ellipses > 1) return InvalidArgument("a slice may have only one ellipsis");
  if (ellipses == 0) items.emplace_back().is_ellipsis = true;
  const int64_t named = std::ranges::count_if(
      items, [](const Item& item) { return !item.is_ellipsis && !item.is_new_axis; });
  if (named > input.rank()) {
    return InvalidArgument("a slice names ", named, " dimensions of the shape ", input);
  }
  Slicing slicing;
  const auto next_size = [&] { return input.dim(static_cast<int>(slicing.axes.size())); };
  for (const Item& item : items) {
    if (item.is_ellipsis) {
      for (int64_t i = named; i < input.rank(); ++i) {
        slicing.result.Append(next_size());
        slicing.axes.push_back({0, next_size(), 1});
      }
    } else if (item.is_new_axis) {
      slicing.result.Append(1);
    } else if (item.step == 0) {
      return InvalidArgument("a stride must not be 0");
    } else if (item.is_index) {
      RUNNEL_ASSIGN_OR_RETURN(const AxisSlice index, SelectIndex(item, next_size()));
      slicing.axes.push_back(index);
    } else {
      slicing.axes.push_back(SelectRange(item, next_size()));
      slicing.result.Append(slicing.axes.back().size);
    }
  }
  return slicing;
}

}  // namespace runnel
