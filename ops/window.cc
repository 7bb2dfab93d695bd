#include "runnel/ops/window.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel {
namespace {

// Keeps the products of sizes, strides and dilations from overflowing.
constexpr int64_t kMaxExtent = INT32_MAX;

using Ints = std::vector<int64_t>;

// The spatial part of an attribute with `per_axis` numbers for each dimension, of which those of
// the batch and the channels must be the smallest allowed. An op that lacks it gets the smallest.
StatusOr<Ints> SpatialAttr(const Attrs& attrs, std::string_view name, int64_t rank,
                           int64_t per_axis = 1, int64_t smallest = 1) {
  const int64_t spatial_count = (rank - 2) * per_axis;
  if (attrs.Find(name) == nullptr) return Ints(spatial_count, smallest);
  Ints values = attrs.Get<Ints>(name);
  const auto in_range = [&](int64_t value) { return value >= smallest && value <= kMaxExtent; };
  if (std::ssize(values) != rank * per_axis || !std::ranges::all_of(values, in_range)) {
    return InvalidArgument("'", name, "' must have ", rank * per_axis, " numbers in [", smallest,
                           ", 2^31), but is [", absl::StrJoin(values, ","), "]");
  }
  std::ranges::rotate(values, values.begin() + (HasChannelsFirst(attrs) ? 2 : 1) * per_axis);
  if (std::count(values.begin() + spatial_count, values.end(), smallest) != 2 * per_axis) {
    return Unimplemented("'", name, "' must be ", smallest, " for the batch and the channels");
  }
  values.resize(spatial_count);
  return values;
}

Status PlaceWindow(std::string_view padding, int64_t pad_after, WindowAxis& axis) {
  if (axis.size == 0 || axis.size > kMaxExtent) {
    return InvalidArgument("a window cannot have the size ", axis.size);
  }
  if (axis.input == kUnknownDim) return OkStatus();
  if (padding == "SAME") axis.output = CeilDiv(axis.input, axis.stride);
  if (axis.size == kUnknownDim) return OkStatus();
  const int64_t span = (axis.size - 1) * axis.dilation + 1;
  if (padding == "SAME") {
    axis.pad_before = std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input) / 2;
    return OkStatus();
  }
  const int64_t padded = axis.pad_before + axis.input + pad_after;
  axis.output = (padded - span + axis.stride) / axis.stride;
  if (axis.output >= 0) return OkStatus();
  return InvalidArgument("a window that spans ", span, " does not fit an input of size ", padded);
}

// `sizes` begins with those of the window.
StatusOr<Window> MakeWindow(const Attrs& attrs, const Shape& input, std::span<const int64_t> sizes,
                            int64_t out_channels, std::string_view dilations_attr = "dilations") {
  const int rank = input.rank();
  const std::string& padding = attrs.Get<std::string>("padding");
  RUNNEL_ASSIGN_OR_RETURN(const Ints strides, SpatialAttr(attrs, "strides", rank));
  RUNNEL_ASSIGN_OR_RETURN(const Ints dilations, SpatialAttr(attrs, dilations_attr, rank));
  Ints pads(2 * strides.size(), 0);
  if (padding == "EXPLICIT") {
    RUNNEL_ASSIGN_OR_RETURN(pads, SpatialAttr(attrs, "explicit_paddings", rank, 2, 0));
  } else if (attrs.Find("explicit_paddings") && !attrs.Get<Ints>("explicit_paddings").empty()) {
    return InvalidArgument("'explicit_paddings' needs the padding EXPLICIT, not ", padding);
  }
  Window window = {.spatial_rank = rank - 2,
                   .batch = input.dim(0),
                   .in_channels = input.dim(-1),
                   .out_channels = out_channels};
  const std::array axes = {&window.depth, &window.height, &window.width};
  for (size_t i = 0; i < strides.size(); ++i) {
    WindowAxis& axis = *axes[axes.size() - strides.size() + i];
    axis = {input.dims()[i + 1], sizes[i], strides[i], dilations[i], pads[2 * i], kUnknownDim};
    RUNNEL_RETURN_IF_ERROR(PlaceWindow(padding, pads[2 * i + 1], axis));
  }
  return window;
}

Status ChannelMismatch(const Shape& input, const Shape& filter) {
  return InvalidArgument("the filter takes ", filter.dim(-2), " channels, but the input has ",
                         input.dim(-1));
}

}  // namespace

Shape Window::output_shape() const {
  if (spatial_rank == 2) return {batch, height.output, width.output, out_channels};
  return {batch, depth.output, height.output, width.output, out_channels};
}

bool HasChannelsFirst(const Attrs& attrs) {
  return attrs.Find("data_format") != nullptr &&
         attrs.Get<std::string>("data_format").starts_with("NC");
}

StatusOr<Window> ConvolutionWindow(const Attrs& attrs, const Shape& input, const Shape& filter) {
  RUNNEL_ASSIGN_OR_RETURN(Window window, MakeWindow(attrs, input, filter.dims(), filter.dim(-1)));
  const int64_t seen = filter.dim(-2);
  if (window.in_channels < 0 || seen < 0 || window.in_channels == seen) return window;
  if (window.in_channels == 0 || seen == 0 || window.in_channels % seen != 0) {
    return ChannelMismatch(input, filter);
  }
  window.groups = window.in_channels / seen;
  if (window.out_channels < 0 || window.out_channels % window.groups == 0) return window;
  return InvalidArgument(window.out_channels, " filters cannot be shared out among ", window.groups,
                         " groups");
}

StatusOr<Window> DepthwiseWindow(const Attrs& attrs, const Shape& input, const Shape& filter) {
  if (!Shape{input.dim(-1)}.IsCompatibleWith({filter.dim(-2)}))
    return ChannelMismatch(input, filter);
  const int64_t channels = std::max(input.dim(-1), filter.dim(-2));
  RUNNEL_ASSIGN_OR_RETURN(Window window, MakeWindow(attrs, input, filter.dims(),
                                                    MultiplySizes(channels, filter.dim(-1))));
  window.groups = channels;
  return window;
}

StatusOr<Window> PoolingWindow(const Attrs& attrs, const Shape& input) {
  RUNNEL_ASSIGN_OR_RETURN(const Ints sizes, SpatialAttr(attrs, "ksize", input.rank()));
  RUNNEL_ASSIGN_OR_RETURN(Window window, MakeWindow(attrs, input, sizes, input.dim(-1)));
  for (const WindowAxis& axis : {window.depth, window.height, window.width}) {
    if (axis.output <= 0) continue;
    if (axis.input > 0 && axis.pad_before < axis.size &&
        axis.InputAt(axis.output - 1, 0) < axis.input)
      continue;
    return InvalidArgument("a window of size ", axis.size, " would cover nothing but padding");
  }
  return window;
}

Window ForForwardOp(const Attrs& attrs, Window window) {
  if (window.spatial_rank != 3 || attrs.Get<std::string>("padding") != "SAME") return window;
  for (WindowAxis* axis : {&window.depth, &window.height, &window.width}) {
    const int64_t uncovered = axis->input - 1 - axis->InputAt(axis->output - 1, axis->size - 1);
    axis->pad_before -= std::max<int64_t>(uncovered, 0) / 2;
  }
  return window;
}

StatusOr<Window> PatchWindow(const Attrs& attrs, const Shape& input) {
  RUNNEL_ASSIGN_OR_RETURN(const Ints sizes, SpatialAttr(attrs, "ksizes", input.rank()));
  return MakeWindow(attrs, input, sizes, MultiplySizes(sizes[0] * sizes[1], input.dim(-1)),
                    "rates");
}

}  // namespace runnel
