// Ops that join tensors, or cut them.

#include <algorithm>
#include <limits>

#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

// An axis that fits an int, and may still be negative.
int AxisAttribute(int64_t axis, const Output& x) {
  const int resolved = AxisOf(axis, x.shape().has_rank() ? RankOf(x) : kMaxRank);
  return x.shape().has_rank() ? resolved : static_cast<int>(axis);
}

Outputs Concat(const Scope& s, const OnnxNode& node) {
  // PyTorch joins an empty vector with a tensor of any shape.
  Outputs parts = node.inputs();
  std::erase_if(parts, [](const Output& part) { return part.shape() == Shape{0}; });
  if (parts.empty()) parts = {node.input(0)};
  const int axis = AxisAttribute(node.Int("axis"), parts[0]);
  return {parts.size() == 1 ? parts[0] : ops::ConcatV2(s, parts, axis)};
}
RUNNEL_ONNX_OP("Concat", Concat, {.attributes = "axis"});

Outputs Split(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int axis = AxisAttribute(node.Int("axis", 0), x);
  const int64_t count = node.num_outputs();
  const std::optional<Integers> sizes = node.has_input(1) ? node.integers(1) : node.Ints("split");
  if (!sizes) return ops::SplitV(s, x, VectorInput(s, node, 1), axis, count);
  if (!sizes->empty()) {
    Require(std::ranges::min(*sizes) >= 0, "the size of a part is negative");
    return ops::SplitV(s, x, *sizes, axis, count);
  }
  Require(count > 0 && node.Int("num_outputs", count) == count,
          "num_outputs is not the number of its outputs");
  if (count == 1) return {x};
  const int64_t size = x.shape().dim(axis);
  if (!node.Has("num_outputs") || (size >= 0 && size % count == 0))
    return ops::Split(s, axis, x, count);
  // The last part is the smaller one.
  const Output each = size >= 0 ? s.AsOutput((size + count - 1) / count)
                                : (SizeAt(s, x, axis) + (count - 1)) / count;
  std::vector<Input> parts(count, each);
  parts.back() = int64_t{-1};
  return ops::SplitV(s, x, ops::Pack(s, parts), axis, count);
}
RUNNEL_ONNX_OP("Split", Split, {.attributes = "axis split num_outputs"});

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLargestInt32 = std::numeric_limits<int32_t>::max();

// One of a slice's lists.
struct Bounds {
  std::optional<Integers> known;
  Output computed = {};

  Output AsOutput(const Scope& s) const { return known ? s.AsOutput(*known) : computed; }
  int64_t length() const { return known ? std::ssize(*known) : computed.shape().dim(0); }
  bool IsAt(size_t index, int64_t value) const { return known && (*known)[index] == value; }
};

// They are attributes before opset 10. One that is left out is empty.
Bounds BoundsOf(const Scope& s, const OnnxNode& node, int index, std::string_view name) {
  if (!node.has_input(index)) return {node.Ints(name)};
  if (std::optional<Integers> known = node.integers(index)) return {std::move(known)};
  return {std::nullopt, VectorInput(s, node, index)};
}

// Backwards, ONNX differs from Python: a start before the first element is that element, and for
// ONNX Runtime the largest end is an open one.
Output AdaptedStarts(const Scope& s, const Output& starts, const Output& steps,
                     const Output& sizes) {
  return ops::SelectV2(s, steps < 0, ops::Maximum(s, starts, -sizes), starts);
}

Output AdaptedEnds(const Scope& s, const Output& ends, const Output& steps) {
  const Output is_open = ops::LogicalOr(s, ends == kLargest, ends == kLargestInt32);
  return ops::SelectV2(s, ops::LogicalAnd(s, steps < 0, is_open), -kLargest, ends);
}

// The same with no op where the bounds are known, so that the sizes are too.
void AdaptToBackwardSteps(const Scope& s, const Output& x, const Integers& axes,
                          const Integers& steps, Bounds& starts, Bounds& ends) {
  for (size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] >= 0) continue;
    if (ends.known && (ends.IsAt(i, kLargest) || ends.IsAt(i, kLargestInt32)))
      (*ends.known)[i] = -kLargest;
    const int64_t size = x.shape().dim(static_cast<int>(axes[i]));
    if (starts.known && size >= 0) (*starts.known)[i] = std::max((*starts.known)[i], -size);
    if (starts.known && size < 0 && (*starts.known)[i] < -1)
      starts = {std::nullopt, starts.AsOutput(s)};
  }
  if (!starts.known) {
    starts.computed = AdaptedStarts(s, starts.computed, s.AsOutput(steps),
                                    ops::GatherV2(s, ShapeOf(s, x), axes, 0));
  }
  if (!ends.known) ends.computed = AdaptedEnds(s, ends.computed, s.AsOutput(steps));
}

// `values` at `axes`, up to the last of them. Any value may stand at the others.
Output Spread(const Scope& s, const Bounds& values, const Integers& axes) {
  if (axes == Iota(0, std::ssize(axes))) return values.AsOutput(s);
  Integers sources(std::ranges::max(axes) + 1);
  for (size_t i = 0; i < axes.size(); ++i)
    sources[axes[i]] = values.known ? (*values.known)[i] : static_cast<int64_t>(i);
  return values.known ? s.AsOutput(sources) : ops::GatherV2(s, values.computed, sources, 0);
}

// The masks keep the sizes of the other axes known.
Output SliceKnownAxes(const Scope& s, const Output& x, Bounds starts, Bounds ends,
                      const Integers& axes, const Integers& steps) {
  if (axes.empty()) return x;
  const int64_t length = std::ranges::max(axes) + 1;
  Integers strides(length, 1);
  const int64_t all = (int64_t{1} << length) - 1;
  int64_t whole = all;
  for (size_t i = 0; i < axes.size(); ++i) {
    strides[axes[i]] = steps[i];
    if (steps[i] != 1 || !starts.IsAt(i, 0) || !ends.IsAt(i, kLargest))
      whole &= ~(int64_t{1} << axes[i]);
  }
  if (whole == all) return x;
  if (std::ranges::min(steps) < 0) AdaptToBackwardSteps(s, x, axes, steps, starts, ends);
  return ops::StridedSlice(s, x, Spread(s, starts, axes), Spread(s, ends, axes), strides,
                           {.begin_mask = whole, .end_mask = whole});
}

Output SliceComputedAxes(const Scope& s, const Output& x, Output starts, Output ends,
                         const Output& axes, Output steps) {
  const Output sizes = ShapeOf(s, x);
  starts = AtAxes(s, ops::ZerosLike(s, sizes), axes, starts);
  ends = AtAxes(s, sizes, axes, ends);
  steps = AtAxes(s, ops::OnesLike(s, sizes), axes, steps);
  return ops::StridedSlice(s, x, AdaptedStarts(s, starts, steps, sizes),
                           AdaptedEnds(s, ends, steps), steps);
}

Outputs SliceOf(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Require(node.has_input(2) || node.Has("ends"), "it has no ends");
  const Bounds starts = BoundsOf(s, node, 1, "starts");
  const Bounds ends = BoundsOf(s, node, 2, "ends");
  Bounds axes = BoundsOf(s, node, 3, "axes");
  Bounds steps = BoundsOf(s, node, 4, "steps");
  const int64_t length =
      std::max({starts.length(), ends.length(), axes.length() > 0 ? axes.length() : -1});
  Require(length <= kMaxRank, "it has more than ", kMaxRank, " axes");
  if (axes.length() == 0) {
    axes = length >= 0 ? Bounds{Iota(0, length)}
                       : Bounds{std::nullopt, Positions(s, SizeAt(s, starts.computed, 0))};
  }
  if (steps.length() == 0) {
    steps = length >= 0 ? Bounds{Integers(length, 1)}
                        : Bounds{std::nullopt, ops::OnesLike(s, starts.computed)};
  }
  for (const int64_t each : {starts.length(), ends.length(), axes.length(), steps.length()})
    Require(each < 0 || length < 0 || each == length,
            "starts, ends, axes and steps differ in length");
  const bool has_rank = x.shape().has_rank();
  if (axes.known && steps.known &&
      (has_rank || std::ranges::all_of(*axes.known, [](int64_t axis) { return axis >= 0; }))) {
    return {SliceKnownAxes(s, x, starts, ends,
                           DistinctAxes(*axes.known, has_rank ? RankOf(x) : kMaxRank),
                           *steps.known)};
  }
  return {SliceComputedAxes(s, x, starts.AsOutput(s), ends.AsOutput(s), axes.AsOutput(s),
                            steps.AsOutput(s))};
}
RUNNEL_ONNX_OP("Slice", SliceOf, {.attributes = "starts ends axes"});

}  // namespace
}  // namespace runnel::onnx
