#include "runnel/cc/nn/convolution.h"

#include <algorithm>

#include "runnel/cc/nn/checks.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::nn {
namespace {

using internal::Weights;
using Ints = std::vector<int64_t>;

// As an op takes them: for the batch, two axes and the channels. A sequence is an image of one row.
// A list of the wrong length gives an empty one.
Ints ForImages(const Ints& sizes, int axes) {
  if (sizes.size() == 1) return {1, axes == 1 ? 1 : sizes[0], sizes[0], 1};
  return sizes.size() == 2 && axes == 2 ? Ints{1, sizes[0], sizes[1], 1} : Ints();
}

Output WrongSizes(const Scope& s, std::string_view name, int axes) {
  return internal::Mistake(s, "a list of sizes of ", name, " must have ",
                           axes == 1 ? "1 number" : "1 or 2 numbers");
}

internal::Expected WithAxes(int axes, internal::Elements elements, int64_t inputs = 0) {
  return {axes == 1 ? "[batch, steps, channels]" : "[batch, height, width, channels]", axes + 2,
          axes + 2, elements, inputs};
}

Output OnImages(const Scope& s, const Output& x, int axes,
                const std::function<Output(const Output&)>& apply) {
  return axes == 2 ? apply(x)
                   : ops::Squeeze(s, apply(ops::ExpandDims(s, x, 1)), {.squeeze_dims = {1}});
}

enum class Kind { kPlain, kDepthwise, kTransposed };

Output Enlarged(const Scope& s, const Output& x, const Ints& window, const Variable& kernel,
                const ConvolutionOptions& options) {
  const Ints strides = ForImages(options.strides, 2);
  const Ints dilations = ForImages(options.dilations, 2);
  std::vector<Input> sizes = {internal::SizeOf(s, x, 0)};
  for (const int axis : {1, 2}) {
    const int64_t overhang =
        options.padding == "SAME"
            ? 0
            : std::max<int64_t>((window[axis] - 1) * dilations[axis] + 1 - strides[axis], 0);
    const int64_t known = x.shape().dim(axis);
    sizes.push_back(known >= 0 ? Input(known * strides[axis] + overhang)
                               : internal::SizeOf(s, x, axis) * strides[axis] + overhang);
  }
  sizes.emplace_back(options.filters);
  return ops::Conv2DBackpropInput(s, ops::Pack(s, sizes), kernel, x, strides, options.padding,
                                  {.dilations = dilations});
}

Output Convolve(const Scope& s, std::string_view name, const Output& input, Weights& weights,
                const ConvolutionOptions& options, Kind kind, int axes) {
  Output x = internal::Checked(s, name, "input", input,
                               WithAxes(axes, internal::Elements::kFloats, options.inputs));
  if (!x.ok()) return x;
  const Ints window = ForImages(options.kernel_size, axes);
  const Ints strides = ForImages(options.strides, axes);
  const Ints dilations = ForImages(options.dilations, axes);
  if (window.empty() || strides.empty() || dilations.empty()) return WrongSizes(s, name, axes);
  const int64_t inputs = internal::InputSize(x, options.inputs);
  if (options.groups < 1 ||
      (options.groups > 1 &&
       (kind != Kind::kPlain || (inputs > 0 && inputs % options.groups != 0)))) {
    return internal::Mistake(s, "this convolution of ", inputs, " channels cannot have ",
                             options.groups, " groups");
  }
  Shape shape = axes == 1 ? Shape{window[2]} : Shape{window[1], window[2]};
  shape.Append(kind == Kind::kTransposed ? options.filters
               : inputs < 0              ? inputs
                                         : inputs / options.groups);
  shape.Append(kind == Kind::kTransposed ? inputs : options.filters);
  const Variable kernel = weights.Get(s, "kernel", x, shape, options.initializer);

  const Output y = OnImages(s, x, axes, [&](const Output& images) {
    if (kind == Kind::kTransposed) return Enlarged(s, images, window, kernel, options);
    if (kind == Kind::kDepthwise)
      return ops::DepthwiseConv2dNative(s, images, kernel, strides, options.padding,
                                        {.dilations = dilations});
    return ops::Conv2D(s, images, axes == 1 ? ops::ExpandDims(s, kernel, 0) : kernel.Read(s),
                       strides, options.padding, {.dilations = dilations});
  });
  const int64_t channels = options.filters * (kind == Kind::kDepthwise ? inputs : 1);
  return internal::Activate(s, options.activation,
                            options.use_bias ? AddBias(s, weights, "", y, channels) : y);
}

auto Convolving(std::string_view name, const ConvolutionOptions& options, Kind kind, int axes) {
  return [=](const Scope& s, const Output& x, const Mode&, Weights& weights) {
    return Convolve(s, name, x, weights, options, kind, axes);
  };
}

Layer Pooling(std::string_view name, std::string_view op, const PoolOptions& options, int axes) {
  const Ints size = ForImages(options.size, axes);
  const Ints strides = options.strides.empty() ? size : ForImages(options.strides, axes);
  const Attrs attrs = {{"ksize", size}, {"strides", strides}, {"padding", options.padding}};
  return [=](const Scope& s, const Output& input) {
    if (size.empty() || strides.empty()) return WrongSizes(s, name, axes);
    const bool takes_it = op == "MaxPool" && IsInteger(input.dtype());
    const Output x = internal::Checked(
        s, name, "input", input,
        WithAxes(axes, takes_it ? internal::Elements::kIntegers : internal::Elements::kFloats));
    return OnImages(s, x, axes,
                    [&](const Output& images) { return s.Call(op, {images}, attrs).output(0); });
  };
}

}  // namespace

Conv1D::Conv1D(const Scope& scope, const ConvolutionOptions& options)
    : Layer(scope, "conv1d", Convolving("Conv1D", options, Kind::kPlain, 1)) {}
Conv2D::Conv2D(const Scope& scope, const ConvolutionOptions& options)
    : Layer(scope, "conv2d", Convolving("Conv2D", options, Kind::kPlain, 2)) {}

DepthwiseConv2D::DepthwiseConv2D(const Scope& scope, const ConvolutionOptions& options)
    : Layer(scope, "depthwise_conv2d",
            Convolving("DepthwiseConv2D", options, Kind::kDepthwise, 2)) {}

Conv2DTranspose::Conv2DTranspose(const Scope& scope, const ConvolutionOptions& options)
    : Layer(scope, "conv2d_transpose",
            Convolving("Conv2DTranspose", options, Kind::kTransposed, 2)) {}

Layer MaxPool1D(const PoolOptions& options) { return Pooling("MaxPool1D", "MaxPool", options, 1); }
Layer MaxPool2D(const PoolOptions& options) { return Pooling("MaxPool2D", "MaxPool", options, 2); }
Layer AveragePool1D(const PoolOptions& options) {
  return Pooling("AveragePool1D", "AvgPool", options, 1);
}
Layer AveragePool2D(const PoolOptions& options) {
  return Pooling("AveragePool2D", "AvgPool", options, 2);
}

Layer GlobalAveragePool1D() {
  return Layer::Forward([](const Scope& s, const Output& input, const Mode& mode) {
    constexpr std::string_view kName = "GlobalAveragePool1D";
    const Output x = internal::Checked(s, kName, "input", input, internal::Sequences());
    if (!x.ok() || mode.mask.empty()) return ops::Mean(s, x, 1);
    const Output mask = ops::ExpandDims(s, internal::StepMask(s, kName, mode.mask, x), 2);
    return ops::DivNoNan(s, ops::Sum(s, ops::SelectV2(s, mask, x, 0), 1),
                         ops::Sum(s, ops::Cast(s, mask, x.dtype()), 1));
  });
}

}  // namespace runnel::nn
