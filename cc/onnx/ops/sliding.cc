#include "runnel/cc/onnx/ops/sliding.h"

#include <algorithm>

#include <absl/strings/str_join.h>

namespace runnel::onnx {

Integers SpatialInts(const OnnxNode& node, std::string_view name, int rank, int64_t least,
                     int per_axis) {
  const int count = rank * per_axis;
  Integers values = node.Ints(name);
  if (values.empty()) values.assign(count, least);
  const auto in_range = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  Require(std::ssize(values) == count && std::ranges::all_of(values, in_range), "'", name,
          "' must have ", count, " numbers in [", least, ", 2^31), but is [",
          absl::StrJoin(values, ","), "]");
  return values;
}

Sliding::Sliding(const OnnxNode& node, int spatial_rank)
    : strides(SpatialInts(node, "strides", spatial_rank, 1)),
      dilations(SpatialInts(node, "dilations", spatial_rank, 1)),
      before(spatial_rank),
      after(spatial_rank) {
  const std::string mode = node.String("auto_pad", "NOTSET");
  if (mode == "NOTSET" || mode.empty()) {
    const Integers pads = SpatialInts(node, "pads", spatial_rank, 0, 2);
    before.assign(pads.begin(), pads.begin() + spatial_rank);
    after.assign(pads.begin() + spatial_rank, pads.end());
  } else if (mode != "VALID") {
    Require(mode == "SAME_UPPER" || mode == "SAME_LOWER", "'auto_pad' cannot be '", mode, "'");
    same = mode == "SAME_UPPER" ? Same::kUpper : Same::kLower;
  }
}

bool Sliding::is_padded() const {
  return same != Same::kNo || std::ranges::max(before) + std::ranges::max(after) > 0;
}

std::pair<Output, Output> Sliding::Margins(const Scope& s, const Output& sizes,
                                           const Output& kernel) const {
  if (same == Same::kNo) return {s.AsOutput(before), s.AsOutput(after)};
  const Output total = ops::Maximum(s, Spans(kernel) - 1 - ops::FloorMod(s, sizes - 1, strides), 0);
  const Output less = total / 2, more = total - less;
  return same == Same::kUpper ? std::pair(less, more) : std::pair(more, less);
}

Output Sliding::OutputSizes(const Scope& s, const Output& sizes, const Output& kernel) const {
  const auto [first, last] = Margins(s, sizes, kernel);
  return ops::FloorDiv(s, first + sizes + last - Spans(kernel), strides) + 1;
}

Output Sliding::Taps(const Scope& s, const Output& sizes, const Output& kernel, int axis) const {
  const Output starts = CountTo(s, OutputSizes(s, sizes, kernel)[axis]) * strides[axis] -
                        Margins(s, sizes, kernel).first[axis];
  return ops::ExpandDims(s, starts, 1) + CountTo(s, kernel[axis]) * dilations[axis];
}

Output Sliding::Pad(const Scope& s, const Output& x, const Output& kernel,
                    const Output& value) const {
  if (!is_padded()) return x;
  const auto [first, last] = Margins(s, ShapeOf(s, x)[Slice{1, -1}], kernel);
  const Output margins = ops::Pack(s, {Join(s, {0, first, 0}), Join(s, {0, last, 0})}, {.axis = 1});
  return value.empty() ? ops::Pad(s, x, margins) : ops::PadV2(s, x, margins, value);
}

std::string Sliding::padding() const {
  if (same != Same::kNo) return "SAME";
  return is_padded() ? "EXPLICIT" : "VALID";
}

Integers Sliding::explicit_paddings() const {
  if (padding() != "EXPLICIT") return {};
  Integers margins(rank() == 1 ? 4 : 2, 0);
  for (int i = 0; i < rank(); ++i) margins.insert(margins.end(), {before[i], after[i]});
  margins.insert(margins.end(), {0, 0});
  return margins;
}

Sliding Sliding::Unpadded() const {
  Sliding unpadded = *this;
  unpadded.before = unpadded.after = Integers(rank());
  unpadded.same = Same::kNo;
  return unpadded;
}

Integers PerDimension(const Integers& spatial) {
  Integers all(spatial.size() == 1 ? 2 : 1, 1);
  all.insert(all.end(), spatial.begin(), spatial.end());
  all.push_back(1);
  return all;
}

int SpatialRank(const Output& x) {
  const int rank = RankOf(x);
  Require(rank >= 3, "it needs a tensor of rank 3 or more, not one of the shape ", x.shape());
  return rank - 2;
}

Output SpatialSizes(const Scope& s, const Output& x) { return ShapeOf(s, x)[Slice{.begin = 2}]; }

Output ChannelsLast(const Scope& s, const Output& x) { return MoveAxis(s, x, RankOf(x), 1, -1); }

Output ChannelsFirst(const Scope& s, const Output& x) { return MoveAxis(s, x, RankOf(x), -1, 1); }

Output SequenceAsImage(const Scope& s, const Output& x, int spatial_rank) {
  return spatial_rank == 1 ? ops::ExpandDims(s, x, 1) : x;
}

Output ImageAsSequence(const Scope& s, const Output& x, int spatial_rank) {
  return spatial_rank == 1 ? ops::Squeeze(s, x, {.squeeze_dims = {1}}) : x;
}

Output PerChannel(const Scope& s, const Output& vector, int spatial_rank) {
  Integers shape(spatial_rank + 1, 1);
  shape[0] = -1;
  return spatial_rank == 0 ? vector : ops::Reshape(s, vector, shape);
}

Output CountTo(const Scope& s, const Output& count) { return ops::Range(s, 0, count, 1); }

}  // namespace runnel::onnx
