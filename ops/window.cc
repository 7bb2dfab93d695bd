#include "runnel/ops/window.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

// Keeps the products of sizes, strides and dilations from overflowing.
constexpr int64_t kMaxExtent = INT32_MAX;

using Ints = std::vector<int64_t>;

// An attribute with `per_axis` numbers for each of N, H, W and C, of which N's and C's must be the
// smallest allowed. An op that lacks it gets the smallest for all.
StatusOr<Ints> SpatialAttr(const Attrs& attrs, std::string_view name, int per_axis,
                           int64_t smallest) {
  const size_t count = 4 * static_cast<size_t>(per_axis);
  if (attrs.Find(name) == nullptr) return Ints(count, smallest);
  const Ints& values = attrs.Get<Ints>(name);
  const auto in_range = [&](int64_t value) { return value >= smallest && value <= kMaxExtent; };
  if (values.size() != count || !std::ranges::all_of(values, in_range)) {
    return InvalidArgument("'", name, "' must have ", count, " numbers in [", smallest,
                           ", 2^31), but is [", absl::StrJoin(values, ","), "]");
  }
  for (int i = 0; i < per_axis; ++i) {
    if (values[i] == smallest && values[count - 1 - i] == smallest) continue;
    return Unimplemented("'", name, "' must be ", smallest, " for the batch and the channels");
  }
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

StatusOr<Window> MakeWindow(const Attrs& attrs, const Shape& input, int64_t height, int64_t width,
                            int64_t out_channels) {
  if (attrs.Get<std::string>("data_format") != "NHWC") {
    return Unimplemented("only the NHWC data format is supported");
  }
  const std::string& padding = attrs.Get<std::string>("padding");
  RUNNEL_ASSIGN_OR_RETURN(const Ints strides, SpatialAttr(attrs, "strides", 1, 1));
  RUNNEL_ASSIGN_OR_RETURN(const Ints dilations, SpatialAttr(attrs, "dilations", 1, 1));
  Ints pads(8, 0);
  if (padding == "EXPLICIT") {
    RUNNEL_ASSIGN_OR_RETURN(pads, SpatialAttr(attrs, "explicit_paddings", 2, 0));
  } else if (attrs.Find("explicit_paddings") && !attrs.Get<Ints>("explicit_paddings").empty()) {
    return InvalidArgument("'explicit_paddings' needs the padding EXPLICIT, not ", padding);
  }
  Window window = {.batch = input.dim(0),
                   .height = {input.dim(1), height, strides[1], dilations[1], pads[2], kUnknownDim},
                   .width = {input.dim(2), width, strides[2], dilations[2], pads[4], kUnknownDim},
                   .in_channels = input.dim(3),
                   .out_channels = out_channels};
  RUNNEL_RETURN_IF_ERROR(PlaceWindow(padding, pads[3], window.height));
  RUNNEL_RETURN_IF_ERROR(PlaceWindow(padding, pads[5], window.width));
  return window;
}

}  // namespace

StatusOr<Window> ConvolutionWindow(const Attrs& attrs, const Shape& input, const Shape& filter) {
  const int64_t channels = input.dim(3);
  const int64_t filter_channels = filter.dim(2);
  if (channels != kUnknownDim && filter_channels != kUnknownDim && channels != filter_channels) {
    const bool grouped = channels > 0 && filter_channels > 0 && channels % filter_channels == 0;
    return Status(
        grouped ? StatusCode::kUnimplemented : StatusCode::kInvalidArgument,
        absl::StrCat("the filter takes ", filter_channels, " channels, but the input has ",
                     channels, grouped ? "; grouped convolution is not supported" : ""));
  }
  return MakeWindow(attrs, input, filter.dim(0), filter.dim(1), filter.dim(3));
}

StatusOr<Window> PoolingWindow(const Attrs& attrs, const Shape& input) {
  RUNNEL_ASSIGN_OR_RETURN(const Ints sizes, SpatialAttr(attrs, "ksize", 1, 1));
  return MakeWindow(attrs, input, sizes[1], sizes[2], input.dim(3));
}

}  // namespace runnel
