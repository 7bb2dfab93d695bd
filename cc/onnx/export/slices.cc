// Rules for the ops that take parts of a tensor.

#include <numeric>
#include <ranges>

#include "runnel/cc/onnx/export/rules.h"

namespace runnel::onnx {
namespace {

using W = GraphWriter&;
using N = const ExportedNode&;

// Slice clamps its bounds, so these lie past either end of any axis.
constexpr int64_t kAfterLast = INT64_MAX;
constexpr int64_t kBeforeFirst = INT64_MIN;

RUNNEL_ONNX_RULE("Gather GatherV2 ResourceGather", [](W w, N n) -> Names {
  int64_t batch_dims = n.op() == "Gather" ? 0 : n.Int("batch_dims");
  if (batch_dims < 0) batch_dims += n.rank(1);
  const int64_t axis = n.op() == "GatherV2" ? n.AxesIn(2).at(0) : batch_dims;
  if (batch_dims == 0) return {w.Gather(n.input(0), n.AsInt64(1), axis)};
  if (axis != batch_dims) Refuse("with axes between its batch and its axis");
  w.RequireOpset(12);
  return {w.Add("GatherND", {n.input(0), w.Unsqueeze(n.AsInt64(1), {-1})},
                {{"batch_dims", batch_dims}})};
});

RUNNEL_ONNX_RULE("GatherNd ResourceGatherNd", [](W w, N n) -> Names {
  if (n.op() == "GatherNd" && n.attrs().Get<std::string>("bad_indices_policy") == "IGNORE")
    Refuse("that ignores bad indices");
  return {w.Add("GatherND", {n.input(0), n.AsInt64(1)})};
});

RUNNEL_ONNX_RULE("Unpack", [](W w, N n) {
  const int64_t axis = n.Axis(n.Int("axis"), n.shape().rank());
  Names parts(n.num_outputs());
  for (int i = 0; i < n.num_outputs(); ++i) parts[i] = w.Gather(n.input(0), w.Index(i), axis);
  return parts;
});

RUNNEL_ONNX_RULE("Split", [](W w, N n) {
  Attributes attributes = {{"axis", n.AxesIn(0, 1).at(0)}};
  if (w.opset() >= 18) attributes.emplace("num_outputs", n.num_outputs());
  return w.AddWithOutputs(n.num_outputs(), "Split", {n.input(1)}, attributes);
});

// After the part that takes the rest, positions count from the end.
RUNNEL_ONNX_RULE("SplitV", [](W w, N n) {
  const Integers sizes = n.integers(1);
  const Integers axis = n.AxesIn(2);
  Integers cuts = {0};
  bool is_from_end = false;
  for (auto size = sizes.begin(); size != sizes.end(); ++size) {
    is_from_end |= *size < 0;
    const int64_t left = std::accumulate(size + 1, sizes.end(), int64_t{0});
    cuts.push_back(!is_from_end ? cuts.back() + *size : left == 0 ? kAfterLast : -left);
  }
  Names parts(sizes.size());
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = w.Slice(n.input(0), {cuts[i]}, {cuts[i + 1]}, axis);
  return parts;
});

RUNNEL_ONNX_RULE("ReverseV2", [](W w, N n) -> Names {
  std::string x = n.input(0);
  for (const int64_t axis : n.AxesIn(1)) {
    const int64_t size = n.shape().dim(static_cast<int>(axis));
    if (w.opset() >= 10 || size < 0) {
      x = w.Slice(x, {-1}, {kBeforeFirst}, {axis}, {-1});
      continue;
    }
    Integers backwards(size);
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    x = w.Gather(x, w.Vector(backwards), axis);
  }
  return {x};
});

RUNNEL_ONNX_RULE("Slice", [](W w, N n) -> Names {
  if (n.is_constant(1) && n.is_constant(2)) {
    const Integers starts = n.integers(1);
    Integers ends = n.integers(2);
    Integers axes(starts.size());
    std::iota(axes.begin(), axes.end(), 0);
    for (const int64_t axis : axes)
      ends[axis] = ends[axis] < 0 ? kAfterLast : starts[axis] + ends[axis];
    return {w.Slice(n.input(0), starts, ends, axes)};
  }
  w.RequireOpset(10);
  const std::string starts = n.AsInt64(1);
  const std::string sizes = n.AsInt64(2);
  const std::string ends = w.Where(w.Add("Less", {sizes, w.Index(0)}), w.Index(kAfterLast),
                                   w.Add("Add", {starts, sizes}), DType::kInt64);
  return {w.Add("Slice", {n.input(0), starts, ends})};
});

// One Slice for the ranges, a Gather for each single index, and an Unsqueeze for the new axes.
class StridedSlice {
 public:
  StridedSlice(W writer, N node) : w_(writer), n_(node), steps_(node.integers(3)) {
    const int count = static_cast<int>(steps_.size());
    int64_t axis = 0;
    int64_t result_axis = 0;
    for (int item = 0; item < count; ++item) {
      if (Has("ellipsis_mask", item)) {
        int64_t spanned = node.rank() - axis;
        for (int later = item + 1; later < count; ++later)
          spanned -= Has("new_axis_mask", later) ? 0 : 1;
        axis += spanned;
        result_axis += spanned;
      } else if (Has("new_axis_mask", item)) {
        new_axes_.push_back(result_axis++);
      } else if (Has("shrink_axis_mask", item)) {
        indices_.push_back({item, axis++});
      } else {
        if (!Has("begin_mask", item) || !Has("end_mask", item) || steps_[item] != 1)
          ranges_.push_back({item, axis});
        ++axis;
        ++result_axis;
      }
    }
  }

  std::string Write() const {
    std::string x = n_.is_constant(1) && n_.is_constant(2) ? FixedRanges() : ComputedRanges();
    for (const Item& index : std::views::reverse(indices_))
      x = w_.Gather(x, IndexOf(index), index.axis);
    return w_.Unsqueeze(x, new_axes_);
  }

 private:
  struct Item {
    // Among the bounds.
    int place;
    int64_t axis;
  };

  bool Has(std::string_view mask, int place) const {
    return place < 64 && ((n_.Int(mask) >> place) & 1) != 0;
  }
  int64_t SizeOf(const Item& item) const { return n_.shape().dim(static_cast<int>(item.axis)); }

  // The begin, in input 1, or the end, in input 2, if it is left open.
  std::optional<int64_t> OpenBound(int input, const Item& item) const {
    if (!Has(input == 1 ? "begin_mask" : "end_mask", item.place)) return std::nullopt;
    if (steps_[item.place] > 0) return input == 1 ? 0 : kAfterLast;
    return input == 1 ? -1 : kBeforeFirst;
  }

  std::string FixedRanges() const {
    Integers starts, ends, axes, steps;
    for (const Item& item : ranges_) {
      starts.push_back(OpenBound(1, item).value_or(n_.integers(1)[item.place]));
      ends.push_back(OpenBound(2, item).value_or(n_.integers(2)[item.place]));
      axes.push_back(item.axis);
      steps.push_back(steps_[item.place]);
      // Going backwards from before the first element, ONNX would take that one.
      if (steps.back() < 0 && SizeOf(item) >= 0 && starts.back() < -SizeOf(item))
        starts.back() = ends.back() = 0;
    }
    return w_.Slice(n_.input(0), starts, ends, axes, steps);
  }

  std::string ComputedRanges() const {
    if (ranges_.empty()) return n_.input(0);
    w_.RequireOpset(10);
    Names starts, ends;
    Integers axes, steps;
    for (const Item& item : ranges_) {
      for (const int input : {1, 2}) {
        const std::optional<int64_t> open = OpenBound(input, item);
        (input == 1 ? starts : ends)
            .push_back(open ? w_.Vector({*open})
                            : w_.Gather(n_.AsInt64(input), w_.Vector({item.place}), 0));
      }
      axes.push_back(item.axis);
      steps.push_back(steps_[item.place]);
    }
    return w_.Add("Slice", {n_.input(0), w_.Concat(starts, 0), w_.Concat(ends, 0), w_.Vector(axes),
                            w_.Vector(steps)});
  }

  std::string IndexOf(const Item& item) const {
    if (!n_.is_constant(1)) return w_.Gather(n_.AsInt64(1), w_.Index(item.place), 0);
    const int64_t index = n_.integers(1)[item.place];
    if (index >= 0 || w_.opset() >= 11) return w_.Index(index);
    const std::string size = w_.Gather(w_.Add("Shape", {n_.input(0)}), w_.Index(item.axis), 0);
    return w_.Add("Add", {size, w_.Index(index)});
  }

  W w_;
  N n_;
  const Integers steps_;
  std::vector<Item> ranges_;
  std::vector<Item> indices_;
  Integers new_axes_;
};

RUNNEL_ONNX_RULE("StridedSlice", [](W w, N n) -> Names { return {StridedSlice(w, n).Write()}; });

}  // namespace
}  // namespace runnel::onnx
