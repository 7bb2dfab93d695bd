// Ops on the boxes of object detectors.

#include <limits>

#include "runnel/cc/onnx/ops/sliding.h"
#include "runnel/cc/ops/image_ops.h"

namespace runnel::onnx {
namespace {

// Boxes from the columns x and y of their first corners and of their lengths.
Output Boxes(const Scope& s, const Output& starts, const Output& lengths) {
  return ops::StopGradient(
      s, ops::GatherV2(s, ops::ConcatV2(s, {starts, lengths}, 1), {1, 0, 3, 2}, 1));
}

Outputs RoiAlign(const Scope& s, const OnnxNode& node) {
  const std::string mode = node.String("mode", "avg");
  Require(mode == "avg" || mode == "max", "'mode' cannot be '", mode, "'");
  const std::string coordinates = node.String(
      "coordinate_transformation_mode", node.opset() >= 16 ? "half_pixel" : "output_half_pixel");
  const bool is_shifted = coordinates == "half_pixel";
  Require(is_shifted || coordinates == "output_half_pixel",
          "'coordinate_transformation_mode' cannot be '", coordinates, "'");
  Output corners = node.input(1) * node.Float("spatial_scale", 1);
  if (is_shifted) corners = corners - 0.5;
  const Output starts = corners[{Slice{}, Slice{0, 2}}];
  const Output lengths = corners[{Slice{}, Slice{.begin = 2}}] - starts;
  const Output y = ops::PoolRegions(
      s, ChannelsLast(s, node.input(0)),
      Boxes(s, starts, is_shifted ? lengths : ops::Maximum(s, lengths, 1)), node.input(2),
      node.Int("output_height", 1), node.Int("output_width", 1),
      {.method = mode == "avg" ? "mean" : "max_term", .samples = node.Int("sampling_ratio", 0)});
  return {ChannelsFirst(s, y)};
}
RUNNEL_ONNX_OP("RoiAlign", RoiAlign,
               {.attributes = "coordinate_transformation_mode mode output_height output_width "
                              "sampling_ratio spatial_scale",
                .in_float = true,
                .untrained_inputs = {1},
                .note = "`sampling_ratio` is at most 256. The boxes get no gradient."});

Outputs MaxRoiPool(const Scope& s, const OnnxNode& node) {
  Require(node.Has("pooled_shape"), "the attribute 'pooled_shape' is missing");
  const Integers shape = SpatialInts(node, "pooled_shape", 2, 1);
  const Output& rois = node.input(1);
  const Output scaled = rois[{Slice{}, Slice{.begin = 1}}] * node.Float("spatial_scale", 1);
  // Halves round away from zero, and the last pixel belongs to the box.
  const Output corners = ops::Sign(s, scaled) * ops::Floor(s, ops::Abs(s, scaled) + 0.5);
  const Output starts = corners[{Slice{}, Slice{0, 2}}];
  const Output lengths = ops::Maximum(s, corners[{Slice{}, Slice{.begin = 2}}] - starts + 1, 1);
  const Output y = ops::PoolRegions(s, ChannelsLast(s, node.input(0)), Boxes(s, starts, lengths),
                                    CastTo(s, rois[{Slice{}, 0}], DType::kInt64), shape[0],
                                    shape[1], {.method = "max_pixel"});
  return {ChannelsFirst(s, y)};
}
RUNNEL_ONNX_OP("MaxRoiPool", MaxRoiPool,
               {.attributes = "pooled_shape spatial_scale",
                .in_float = true,
                .untrained_inputs = {1}});

Outputs NonMaxSuppression(const Scope& s, const OnnxNode& node) {
  Output boxes = node.input(0);
  if (node.Flag("center_point_box")) {
    const Output centres = boxes[{kEllipsis, Slice{0, 2}}];
    const Output halves = boxes[{kEllipsis, Slice{.begin = 2}}] * 0.5;
    boxes = ops::ConcatV2(s, {centres - halves, centres + halves}, -1);
  }
  const auto setting = [&](int index, const Input& fallback) {
    return node.has_input(index) ? AsScalar(s, node.input(index)) : s.AsOutput(fallback);
  };
  return {ops::NonMaxSuppressionByClass(
      s, boxes, node.input(1), ops::Maximum(s, setting(2, int64_t{0}), 0), setting(3, 0.0F),
      setting(4, -std::numeric_limits<float>::infinity()))};
}
RUNNEL_ONNX_OP("NonMaxSuppression", NonMaxSuppression,
               {.attributes = "center_point_box", .in_float = true, .untrained_inputs = {3, 4}});

}  // namespace
}  // namespace runnel::onnx
