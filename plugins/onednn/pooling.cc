#include "runnel/plugins/onednn/geometry.h"
#include "runnel/plugins/onednn/kernels.h"

namespace runnel::onednn {
namespace {

constexpr dnnl::algorithm kMax = dnnl::algorithm::pooling_max;
constexpr dnnl::algorithm kAverage = dnnl::algorithm::pooling_avg_exclude_padding;

// The tensors of the forward pooling, whichever of them an op computes.
struct Pooling {
  Pooling(const plugin::Context& context, dnnl::algorithm kind, const plugin::Tensor& input_tensor,
          const plugin::Tensor& output_tensor)
      : algorithm(kind),
        input(ImageLayout(input_tensor)),
        output(ImageLayout(output_tensor)),
        window(context, input, output, SpatialAttr(context, "ksize")) {}

  dnnl::pooling_forward::primitive_desc Forward(dnnl::prop_kind purpose) const {
    return {Engine(),
            purpose,
            algorithm,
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
    return {Engine(),         algorithm,   input,        output,
            window.strides,   window.size, window.gaps,  window.pad_before,
            window.pad_after, forward,     Attributes(), /*allow_empty=*/true};
  }

  dnnl::algorithm algorithm;
  Layout input;
  Layout output;
  Window window;
};

template <dnnl::algorithm Algorithm>
class Forward : public Pipeline {
 public:
  explicit Forward(const plugin::Context& context) : Pipeline(context) {
    const Pooling pooling(context, Algorithm, context.input(0), context.output(0));
    Add(Optimized(pooling.Forward(dnnl::prop_kind::forward_inference)),
        {{DNNL_ARG_SRC, InputBuffer(0, pooling.input)},
         {DNNL_ARG_DST, OutputBuffer(pooling.output)}});
  }
};

// oneDNN wants to be told where the maxima were, so this pools again to find out.
class MaxGradient : public Pipeline {
 public:
  explicit MaxGradient(const plugin::Context& context) : Pipeline(context) {
    const Pooling pooling(context, kMax, context.input(0), context.input(1));
    const auto forward = Optimized(pooling.Forward(dnnl::prop_kind::forward_training));
    const auto backward = Optimized(pooling.Backward(forward));
    const Buffer positions = Temporary(forward.workspace_desc());
    Add(forward, {{DNNL_ARG_SRC, InputBuffer(0, pooling.input)},
                  {DNNL_ARG_DST, Temporary(pooling.output)},
                  {DNNL_ARG_WORKSPACE, positions}});
    Add(backward, {{DNNL_ARG_DIFF_DST, InputBuffer(2, pooling.output)},
                   {DNNL_ARG_WORKSPACE, positions},
                   {DNNL_ARG_DIFF_SRC, OutputBuffer(pooling.input)}});
  }
};

class AverageGradient : public Pipeline {
 public:
  explicit AverageGradient(const plugin::Context& context) : Pipeline(context) {
    const Pooling pooling(context, kAverage, context.output(0), context.input(1));
    const auto forward = Optimized(pooling.Forward(dnnl::prop_kind::forward_training));
    Add(Optimized(pooling.Backward(forward)), {{DNNL_ARG_DIFF_DST, InputBuffer(1, pooling.output)},
                                               {DNNL_ARG_DIFF_SRC, OutputBuffer(pooling.input)}});
  }
};

}  // namespace

void RegisterPooling(RunnelRegistrar* registrar) {
  plugin::RegisterKernel<Forward<kMax>>(registrar, "MaxPool");
  plugin::RegisterKernel<Forward<kAverage>>(registrar, "AvgPool");
  plugin::RegisterKernel<MaxGradient>(registrar, "MaxPoolGrad");
  plugin::RegisterKernel<AverageGradient>(registrar, "AvgPoolGrad");
}

}  // namespace runnel::onednn
