// Rules for convolutions, pools and resizing. ONNX has the channels first, so they go between
// transposes, which runtimes cancel.

#include <algorithm>
#include <numeric>

#include "runnel/cc/onnx/export/rules.h"

namespace runnel::onnx {
namespace {

using W = GraphWriter&;
using N = const ExportedNode&;

// Where an op's data format has the channels and the spatial axes.
class Layout {
 public:
  explicit Layout(const std::string& format)
      : rank_(static_cast<int>(format.size())), is_last_(format.back() == 'C') {}
  explicit Layout(N n) : Layout(n.attrs().Get<std::string>("data_format")) {}

  int spatial_rank() const { return rank_ - 2; }
  int channels() const { return is_last_ ? rank_ - 1 : 1; }
  int spatial(int index) const { return index + (is_last_ ? 1 : 2); }

  // The spatial entries of an attribute, which are ones if the op lacks it.
  Integers Spatial(N n, std::string_view name) const {
    if (n.attrs().Find(name) == nullptr) return Integers(spatial_rank(), 1);
    const Integers& all = n.attrs().Get<Integers>(name);
    return {all.begin() + spatial(0), all.begin() + spatial(spatial_rank())};
  }

  std::string ToOnnx(W w, const std::string& x) const { return Rotate(w, x, rank_ - 1); }
  std::string FromOnnx(W w, const std::string& x) const { return Rotate(w, x, 2); }

  // From [spatial..., in, out] to [out, in, spatial...].
  std::string Filter(W w, const std::string& filter) const {
    Integers order = {rank_ - 1, rank_ - 2};
    for (int axis = 0; axis < spatial_rank(); ++axis) order.push_back(axis);
    return w.Transpose(filter, order);
  }

 private:
  // Brings that axis to just after the batch.
  std::string Rotate(W w, const std::string& x, int axis) const {
    Integers order(rank_);
    std::iota(order.begin(), order.end(), 0);
    if (is_last_) std::rotate(order.begin() + 1, order.begin() + axis, order.end());
    return w.Transpose(x, order);
  }

  const int rank_;
  const bool is_last_;
};

int64_t Known(int64_t size) {
  if (size < 0) Refuse("unless its channels and its filter's shape are known");
  return size;
}

struct Window {
  Window(N n, const Layout& layout, Integers sizes)
      : kernel(std::move(sizes)),
        strides(layout.Spatial(n, "strides")),
        dilations(layout.Spatial(n, "dilations")) {}

  int64_t Extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  Attributes ToAttributes() const {
    Attributes attributes = {{"kernel_shape", kernel}, {"strides", strides}};
    if (std::ranges::max(dilations) > 1) attributes.emplace("dilations", dilations);
    return attributes;
  }

  Integers kernel;
  Integers strides;
  Integers dilations;
};

Window WindowOfFilter(N n, const Layout& layout) {
  Integers sizes(layout.spatial_rank());
  for (int axis = 0; axis < layout.spatial_rank(); ++axis)
    sizes[axis] = Known(n.shape(1).dim(axis));
  return {n, layout, sizes};
}

// All the margins before, and then all those after. Empty if they depend on an unknown size.
Integers MarginsOf(N n, const Layout& layout, const Window& window, const Shape& images) {
  const std::string& padding = n.attrs().Get<std::string>("padding");
  const int rank = layout.spatial_rank();
  Integers margins(2 * static_cast<size_t>(rank));
  for (int axis = 0; axis < rank && padding != "VALID"; ++axis) {
    const size_t place = layout.spatial(axis);
    if (padding == "EXPLICIT") {
      margins[axis] = n.attrs().Get<Integers>("explicit_paddings")[2 * place];
      margins[axis + rank] = n.attrs().Get<Integers>("explicit_paddings")[2 * place + 1];
      continue;
    }
    const int64_t size = images.dim(layout.spatial(axis));
    const int64_t stride = window.strides[axis];
    const int64_t extent = window.Extent(axis);
    // See ForForwardOp.
    if (rank == 3 && stride > extent + 1) Refuse("with SAME padding and gaps between its windows");
    if (size < 0 && stride > 1 && extent > 1) return {};
    const int64_t last_step = size > 0 ? (size - 1) % stride + 1 : 1;
    const int64_t total = std::max<int64_t>(extent - last_step, 0);
    margins[axis] = total / 2;
    margins[axis + rank] = total - total / 2;
  }
  return margins;
}

Attributes AttributesOf(N n, const Layout& layout, const Window& window) {
  Attributes attributes = window.ToAttributes();
  if (const Integers margins = MarginsOf(n, layout, window, n.shape()); !margins.empty()) {
    attributes.emplace("pads", margins);
    return attributes;
  }
  // Runtimes refuse these, or disagree about them.
  for (int axis = 0; axis < layout.spatial_rank(); ++axis) {
    if (window.dilations[axis] > 1 || window.strides[axis] > window.kernel[axis])
      Refuse("with SAME padding and gaps, on images of unknown size");
  }
  attributes.emplace("auto_pad", "SAME_UPPER");
  return attributes;
}

RUNNEL_ONNX_RULE("Conv2D Conv3D DepthwiseConv2dNative", [](W w, N n) -> Names {
  const Layout layout(n);
  const Window window = WindowOfFilter(n, layout);
  Attributes attributes = AttributesOf(n, layout, window);
  const int64_t filter_channels = Known(n.shape(1).dim(-2));
  std::string filter = n.input(1);
  if (n.op() == "DepthwiseConv2dNative") {
    filter = w.Add("Reshape", {filter, w.Vector({window.kernel[0], window.kernel[1], 1, -1})});
    attributes.emplace("group", filter_channels);
  } else if (const int64_t channels = n.shape().dim(layout.channels()); channels > 0) {
    attributes.emplace("group", channels / filter_channels);
  }
  return {layout.FromOnnx(
      w, w.Add("Conv", {layout.ToOnnx(w, n.input(0)), layout.Filter(w, filter)}, attributes))};
});

RUNNEL_ONNX_RULE("MaxPool MaxPool3D AvgPool AvgPool3D", [](W w, N n) -> Names {
  const Layout layout(n);
  for (const char* name : {"ksize", "strides"}) {
    const Integers& sizes = n.attrs().Get<Integers>(name);
    if (sizes[0] != 1 || sizes[layout.channels()] != 1) Refuse("over the batch or the channels");
  }
  const char* const op = n.op().starts_with("Max") ? "MaxPool" : "AveragePool";
  if (n.dtype() != DType::kFloat && n.dtype() != DType::kDouble) Refuse("of integers");
  return {
      layout.FromOnnx(w, w.Add(op, {layout.ToOnnx(w, n.input(0))},
                               AttributesOf(n, layout, {n, layout, layout.Spatial(n, "ksize")})))};
});

// The whole transposed convolution is cut down to the sizes that are asked for.
std::string CutToComputedSizes(W w, N n, const Layout& layout, const Window& window,
                               const std::string& whole) {
  w.RequireOpset(10);
  const std::string sizes =
      w.Gather(n.AsInt64(0), w.Vector({layout.spatial(0), layout.spatial(1)}), 0);
  const Integers fixed = MarginsOf(n, layout, window, Shape::UnknownRank());
  std::string starts;
  if (fixed.empty()) {
    const std::string last_steps =
        w.Add("Mod", {w.Add("Sub", {sizes, w.Index(1)}), w.Vector(window.strides)});
    const std::string totals =
        w.Add("Sub", {w.Vector({window.Extent(0) - 1, window.Extent(1) - 1}), last_steps});
    starts =
        w.Add("Div", {w.AddArithmetic("Max", {totals, w.Index(0)}, DType::kInt64, 12), w.Index(2)});
  } else {
    starts = w.Vector({fixed[0], fixed[1]});
  }
  return w.Add("Slice", {whole, starts, w.Add("Add", {starts, sizes}), w.Vector({2, 3})});
}

RUNNEL_ONNX_RULE("Conv2DBackpropInput", [](W w, N n) -> Names {
  const Layout layout(n);
  const Window window = WindowOfFilter(n, layout);
  const Shape& result = n.output().shape;
  Attributes attributes = window.ToAttributes();
  attributes.emplace("group", Known(result.dim(layout.channels())) / Known(n.shape(1).dim(2)));
  const Names inputs = {layout.ToOnnx(w, n.input(2)), layout.Filter(w, n.input(1))};
  Integers margins = MarginsOf(n, layout, window, result);
  // Past the last window, there may be up to a stride less one of zeros.
  Integers zeros = {window.strides[0] - 1, window.strides[1] - 1};
  const auto is_known = [&](int axis) {
    return result.dim(layout.spatial(axis)) >= 0 && n.shape(2).dim(layout.spatial(axis)) >= 0;
  };
  if (!is_known(0) || !is_known(1)) {
    attributes.emplace("output_padding", zeros);
    return {layout.FromOnnx(
        w, CutToComputedSizes(w, n, layout, window, w.Add("ConvTranspose", inputs, attributes)))};
  }
  for (const int axis : {0, 1}) {
    const int64_t covered =
        (n.shape(2).dim(layout.spatial(axis)) - 1) * window.strides[axis] + window.Extent(axis);
    const int64_t excess = covered - margins[axis] - result.dim(layout.spatial(axis));
    margins[axis + 2] = std::max<int64_t>(excess, 0);
    zeros[axis] = std::max<int64_t>(-excess, 0);
  }
  attributes.emplace("pads", margins);
  attributes.emplace("output_padding", zeros);
  return {layout.FromOnnx(w, w.Add("ConvTranspose", inputs, attributes))};
});

RUNNEL_ONNX_RULE("ResizeBilinear ResizeNearestNeighbor", [](W w, N n) -> Names {
  const Layout layout("NHWC");
  const bool is_linear = n.op() == "ResizeBilinear";
  const std::string coordinates = n.Flag("align_corners")        ? "align_corners"
                                  : n.Flag("half_pixel_centers") ? "half_pixel"
                                                                 : "asymmetric";
  Attributes attributes = {{"mode", is_linear ? "linear" : "nearest"},
                           {"coordinate_transformation_mode", coordinates}};
  if (!is_linear)
    attributes.emplace("nearest_mode", coordinates == "asymmetric" ? "floor" : "round_prefer_ceil");
  const std::string x = layout.ToOnnx(w, w.Cast(n.input(0), n.dtype(), n.output().dtype));
  const std::string sizes =
      w.Concat({w.Slice(w.Add("Shape", {x}), {0}, {2}, {0}), n.AsInt64(1)}, 0);
  const std::string none = w.opset() >= 13 ? "" : w.Constant(*Tensor::Zeros(DType::kFloat, {0}));
  return {layout.FromOnnx(w, w.Add("Resize", {x, none, none, sizes}, attributes))};
});

}  // namespace
}  // namespace runnel::onnx
