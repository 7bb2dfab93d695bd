// Resize, and Upsample, which came before it.

#include <algorithm>
#include <limits>

#include <absl/strings/strip.h>

#include "runnel/cc/onnx/ops/sliding.h"
#include "runnel/cc/ops/image_ops.h"

namespace runnel::onnx {
namespace {

// Both have a number for each axis that the node names.
struct Target {
  Output sizes;
  Output scales;
};

Target ByScales(const Scope& s, const Output& old_sizes, const Output& scales) {
  return {CastTo(s, CastTo(s, old_sizes, DType::kFloat) * scales, DType::kInt64), scales};
}

Target BySizes(const Scope& s, const OnnxNode& node, const Output& old_sizes, const Output& sizes) {
  const Output old = CastTo(s, old_sizes, DType::kFloat);
  const Output scales = CastTo(s, sizes, DType::kFloat) / old;
  const std::string policy = node.String("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return {sizes, scales};
  Require(policy == "not_larger" || policy == "not_smaller",
          "'keep_aspect_ratio_policy' cannot be '", policy, "'");
  const Output scale = policy == "not_larger" ? ops::Min(s, scales, 0) : ops::Max(s, scales, 0);
  return {CastTo(s, old * scale + 0.5, DType::kInt64), ops::Fill(s, ShapeOf(s, sizes), scale)};
}

// `window` may be empty.
Output Resample(const Scope& s, const Output& x, const Integers& axes, const Target& target,
                const Output& window, const std::string& method,
                const ops::ResizeOptions& options) {
  const int rank = RankOf(x);
  // With the channels last, as they are between convolutions.
  Integers order = Iota(0, rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Integers places = order;
  for (int64_t& place : places) {
    const auto named = std::ranges::find(axes, place);
    if (named != axes.end()) place = rank + (named - axes.begin());
  }
  const auto for_all_axes = [&](const Output& defaults, const Output& named) {
    return ops::GatherV2(s, ops::ConcatV2(s, {defaults, named}, -1), places, -1);
  };
  const Output ones = s.AsOutput(std::vector<float>(rank, 1));
  const Output whole = ops::Pack(s, {std::vector<float>(rank, 0), ones});

  // Doubles hold integers, and keep a constant area constant.
  const bool copies = method == "nearest" && window.empty();
  const bool is_rounded = !IsFloating(x.dtype()) && !copies;
  const Output input = is_rounded ? CastTo(s, x, DType::kDouble) : AtLeastFloat(s, x);
  Output y = ops::Resize(s, Permute(s, input, order), for_all_axes(ShapeOf(s, x), target.sizes),
                         for_all_axes(ones, target.scales),
                         window.empty() ? whole : for_all_axes(whole, window), method, options);
  if (is_rounded && (method == "cubic" || options.antialias)) {
    VisitDType(ArithmeticTypes(), x.dtype(), [&]<typename T> {
      y = ops::ClipByValue(s, ops::Round(s, y), static_cast<double>(std::numeric_limits<T>::min()),
                           static_cast<double>(std::numeric_limits<T>::max()));
    });
  }
  y = CastTo(s, y, x.dtype());
  return rank > 2 ? ChannelsFirst(s, y) : y;
}

Outputs Upsample(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Output scales = ops::Reshape(
      s, node.Has("scales") ? s.AsOutput(node.Floats("scales")) : node.input(1), {RankOf(x)});
  const std::string mode = node.String("mode", "nearest");
  return {Resample(s, x, Iota(0, RankOf(x)), ByScales(s, ShapeOf(s, x), scales), {},
                   std::string(absl::StripPrefix(mode, "bi")),
                   {.coordinates = "asymmetric", .rounding = "floor_unless_shrinking"})};
}
RUNNEL_ONNX_OP("Upsample", Upsample, {.attributes = "mode scales", .untrained_inputs = {1}});

Integers NamedAxes(const OnnxNode& node) {
  const int rank = RankOf(node.input(0));
  Integers axes;
  for (const int64_t axis : node.Ints("axes")) {
    Require(std::ranges::count(axes, AxisOf(axis, rank)) == 0, "'axes' repeats the axis ", axis);
    axes.push_back(AxisOf(axis, rank));
  }
  return axes.empty() ? Iota(0, rank) : axes;
}

Outputs Resize(const Scope& s, const OnnxNode& node) {
  if (node.opset() < 11) return Upsample(s, node);
  const Output& x = node.input(0);
  const ops::ResizeOptions options = {
      .coordinates = node.String("coordinate_transformation_mode", "half_pixel"),
      .rounding = node.String("nearest_mode", "round_prefer_floor"),
      .antialias = node.Flag("antialias"),
      .exclude_outside = node.Flag("exclude_outside"),
      .cubic_coefficient = node.Float("cubic_coeff_a", -0.75F),
      .extrapolation_value = node.Float("extrapolation_value", 0.0F)};
  const Integers axes = NamedAxes(node);
  const int64_t count = std::ssize(axes);
  // An empty tensor stands for one that is left out.
  const auto has = [&](int i) { return node.has_input(i) && node.input(i).shape().dim(0) != 0; };
  Require(has(2) || has(3), "it needs `scales` or `sizes`");
  const Output old_sizes = ops::GatherV2(s, ShapeOf(s, x), axes, 0);
  const Target target = has(3)
                            ? BySizes(s, node, old_sizes, ops::Reshape(s, node.input(3), {count}))
                            : ByScales(s, old_sizes, ops::Reshape(s, node.input(2), {count}));
  Output window;
  if (options.coordinates == "tf_crop_and_resize")
    window = ops::Reshape(s, CastTo(s, node.input(1), DType::kFloat), Integers{2, count});
  return {Resample(s, x, axes, target, window, node.String("mode", "nearest"), options)};
}
RUNNEL_ONNX_OP("Resize", Resize,
               {.attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a "
                              "exclude_outside extrapolation_value keep_aspect_ratio_policy mode "
                              "nearest_mode",
                .untrained_inputs = {1, 2},
                .note = "Where `scales` gives a fractional size, `align_corners` goes by the whole "
                        "one, as in ONNX Runtime."});

}  // namespace
}  // namespace runnel::onnx
