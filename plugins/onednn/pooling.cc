// Only averages: oneDNN's maximum skips NaN, and takes minus infinity for the lowest float.

#include "runnel/plugins/onednn/geometry.h"
#include "runnel/plugins/onednn/kernels.h"

namespace runnel::onednn {
namespace {

constexpr dnnl::algorithm kAverage = dnnl::algorithm::pooling_avg_exclude_padding;

// The tensors of the forward pooling, whichever of them an op computes.
struct Pooling {
  Pooling(const plugin::Context& context, const plugin::Tensor& input_tensor,
          const plugin::Tensor& output_tensor)
      : input(ImageLayout(input_tensor)),
        output(ImageLayout(output_tensor)),
        window(context, input, output, SpatialAttr(context, "ksize")) {}

  dnnl::pooling_forward::primitive_desc Forward(dnnl::prop_kind purpose) const {
    return {Engine(),
            purpose,
            kAverage,
            input,
            output,
            window.strides,
            window.size,
            window.gaps,
            window.pad_before,
            window.pad_after,
            Attributes(),
            /*allow_empty=*/true};
  }

  dnnl::pooling_backward::primitive_desc Backward(
      const dnnl::pooling_forward::primitive_desc& forward) const {
    return {Engine(),         kAverage,    input,        output,
            window.strides,   window.size, window.gaps,  window.pad_before,
            window.pad_after, forward,     Attributes(), /*allow_empty=*/true};
  }

  Layout input;
  Layout output;
  Window window;
};

class Average : public Pipeline {
 public:
  explicit Average(const plugin::Context& context) : Pipeline(context) {
    const Pooling pooling(context, context.input(0), context.output(0));
    // oneDNN adds up a window in one run, whose error grows with its length.
    constexpr int64_t kLongestSum = 256;
    const Dims& size = pooling.window.size;
    if (size[0] > kLongestSum / size[1]) throw plugin::Decline("the window is large");
    Add(Optimized(pooling.Forward(dnnl::prop_kind::forward_inference)),
        {{DNNL_ARG_SRC, InputBuffer(0, pooling.input)},
         {DNNL_ARG_DST, OutputBuffer(pooling.output)}});
  }
};

class AverageGradient : public Pipeline {
 public:
  explicit AverageGradient(const plugin::Context& context) : Pipeline(context) {
    const Pooling pooling(context, context.output(0), context.input(1));
    const auto forward = Optimized(pooling.Forward(dnnl::prop_kind::forward_training));
    Add(Optimized(pooling.Backward(forward)), {{DNNL_ARG_DIFF_DST, InputBuffer(1, pooling.output)},
                                               {DNNL_ARG_DIFF_SRC, OutputBuffer(pooling.input)}});
  }
};

}  // namespace

void RegisterPooling(RunnelRegistrar* registrar) {
  plugin::RegisterKernel<Average>(registrar, "AvgPool");
  plugin::RegisterKernel<AverageGradient>(registrar, "AvgPoolGrad");
}

}  // namespace runnel::onednn
