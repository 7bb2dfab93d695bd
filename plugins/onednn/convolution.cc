// Images stay NHWC. Filters are small, so each run reorders them to the layout that oneDNN prefers.

#include <algorithm>

#include "runnel/plugins/onednn/geometry.h"
#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/padding.h"

namespace runnel::onednn {
namespace {

constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;

// The tensors of the forward convolution, whichever of them an op computes.
struct Convolution {
  Convolution(const plugin::Context& context, const plugin::Tensor& input_tensor,
              const plugin::Tensor& filter_tensor, const plugin::Tensor& output_tensor)
      : input(ImageLayout(input_tensor)),
        filter(FilterLayout(filter_tensor, input_tensor.dims[3], output_tensor.dims[3])),
        any_filter(FloatLayout(filter.get_dims(), Tag::any)),
        output(ImageLayout(output_tensor)),
        window(context, input, output, {filter_tensor.dims[0], filter_tensor.dims[1]},
               SpatialAttr(context, "dilations")),
        padding(window, input_tensor, filter_tensor, output_tensor) {}

  // The arguments are the members, in the types in which they are to be multiplied.
  dnnl::convolution_forward::primitive_desc Forward(const Layout& x, const Layout& w,
                                                    const Layout& y) const {
    return {Engine(),
            dnnl::prop_kind::forward_training,
            kDirect,
            x,
            w,
            y,
            window.strides,
            window.gaps,
            window.pad_before,
            window.pad_after,
            Attributes(),
            /*allow_empty=*/true};
  }

  // Both backward primitives are described alike.
  template <typename Primitive>
  Primitive::primitive_desc Backward(const Layout& x, const Layout& w, const Layout& y) const {
    return {Engine(),
            kDirect,
            x,
            w,
            y,
            window.strides,
            window.gaps,
            window.pad_before,
            window.pad_after,
            Forward(input, any_filter, output),
            Attributes(),
            /*allow_empty=*/true};
  }

  Layout input;
  Layout filter;
  Layout any_filter;
  Layout output;
  Window window;
  PaddingTerms padding;
};

float* FloatsOf(const plugin::Tensor& tensor) { return static_cast<float*>(tensor.data); }

class Forward : public Pipeline {
 public:
  explicit Forward(const plugin::Context& context)
      : Pipeline(context), conv_(context, context.input(0), context.input(1), context.output(0)) {
    const auto description =
        Optimized(conv_.Forward(AsFactor(conv_.input), AsFactor(conv_.any_filter), conv_.output));
    const Buffer filter = InLayout(InputBuffer(1, conv_.filter), description.weights_desc());
    Add(description, {{DNNL_ARG_SRC, InLayout(InputBuffer(0, conv_.input), AsFactor(conv_.input))},
                      {DNNL_ARG_WEIGHTS, filter},
                      {DNNL_ARG_DST, OutputBuffer(conv_.output)}});
  }

  void MendPadding(const plugin::Context& context) const {
    conv_.padding.AddToOutput(FloatsOf(context.input(1)), FloatsOf(context.output(0)));
  }

 private:
  Convolution conv_;
};

class InputGradient : public Pipeline {
 public:
  explicit InputGradient(const plugin::Context& context)
      : Pipeline(context), conv_(context, context.output(0), context.input(1), context.input(2)) {
    // The time to prepare grows with the stride: 6 seconds for 100,000.
    constexpr int64_t kLongestStride = 1024;
    if (std::max(conv_.window.strides[0], conv_.window.strides[1]) > kLongestStride)
      throw plugin::Decline("the stride is too long");
    const auto description = Optimized(conv_.Backward<dnnl::convolution_backward_data>(
        conv_.input, AsFactor(conv_.any_filter), AsFactor(conv_.output)));
    const Buffer filter = InLayout(InputBuffer(1, conv_.filter), description.weights_desc());
    Add(description,
        {{DNNL_ARG_DIFF_DST, InLayout(InputBuffer(2, conv_.output), AsFactor(conv_.output))},
         {DNNL_ARG_WEIGHTS, filter},
         {DNNL_ARG_DIFF_SRC, OutputBuffer(conv_.input)}});
  }

  void MendPadding(const plugin::Context& context) const {
    conv_.padding.RemoveFromInputGradient(FloatsOf(context.input(1)), FloatsOf(context.input(2)),
                                          FloatsOf(context.output(0)));
  }

 private:
  Convolution conv_;
};

class FilterGradient : public Pipeline {
 public:
  explicit FilterGradient(const plugin::Context& context)
      : Pipeline(context), conv_(context, context.input(0), context.output(0), context.input(2)) {
    const auto description = Optimized(conv_.Backward<dnnl::convolution_backward_weights>(
        AsFactor(conv_.input), conv_.any_filter, AsFactor(conv_.output)));
    // That code gathers strided pixels wrongly unless their channels fill whole vectors.
    if (std::string_view(description.impl_info_str()) == "jit_1x1:avx2" &&
        conv_.window.strides != Dims{1, 1} && context.input(0).dims[3] % 8 != 0)
      throw plugin::Decline("oneDNN's result would be wrong");
    const Buffer gradient = Temporary(description.diff_weights_desc());
    Add(description,
        {{DNNL_ARG_SRC, InLayout(InputBuffer(0, conv_.input), AsFactor(conv_.input))},
         {DNNL_ARG_DIFF_DST, InLayout(InputBuffer(2, conv_.output), AsFactor(conv_.output))},
         {DNNL_ARG_DIFF_WEIGHTS, gradient}});
    Reorder(gradient, OutputBuffer(conv_.filter));
  }

  void MendPadding(const plugin::Context& context) const {
    conv_.padding.AddToFilterGradient(FloatsOf(context.input(2)), FloatsOf(context.output(0)));
  }

 private:
  Convolution conv_;
};

template <typename Primitives>
class Mended {
 public:
  explicit Mended(const plugin::Context& context) : primitives_(context) {}

  void Run(const plugin::Context& context) const {
    primitives_.Run(context);
    primitives_.MendPadding(context);
  }

 private:
  Primitives primitives_;
};

}  // namespace

void RegisterConvolution(RunnelRegistrar* registrar) {
  plugin::RegisterKernel<Mended<Forward>>(registrar, "Conv2D");
  plugin::RegisterKernel<Mended<InputGradient>>(registrar, "Conv2DBackpropInput");
  plugin::RegisterKernel<Mended<FilterGradient>>(registrar, "Conv2DBackpropFilter");
  plugin::RegisterKernel<Mended<Forward>>(registrar, "DepthwiseConv2dNative");
  plugin::RegisterKernel<Mended<InputGradient>>(registrar, "DepthwiseConv2dNativeBackpropInput");
  plugin::RegisterKernel<Mended<FilterGradient>>(registrar, "DepthwiseConv2dNativeBackpropFilter");
}

}  // namespace runnel::onednn
