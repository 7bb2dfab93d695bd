// Only averages: oneDNN's maximum skips NaN, and takes minus infinity for the lowest float.

#include "runnel/plugins/onednn/geometry.h"
#include "runnel/plugins/onednn/kernels.h"

namespace runnel::onednn {
namespace {

constexpr dnnl::algorithm kAverage = dnnl::algorithm::pooling_avg_exclude_padding;

// The tensors of the forward pooling, whichever of them an op computes.
struct Pooling {
  explicit Pooling(const RunnelConvolution& geometry)
      : input(InputLayout(geometry)), output(OutputLayout(geometry)), window(geometry) {}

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

template <bool IsGradient>
class Average {
 public:
  explicit Average(const plugin::Context& context) : pipeline_(context) {
    RequireFloatElements(context);
    const Size size = SpatialAttr(context, "ksize");
    const Pooling pooling(IsGradient
                              ? GeometryOf(context, context.output(0), context.input(1), size)
                              : GeometryOf(context, context.input(0), context.output(0), size));
    // oneDNN adds up a window in one run, whose error grows with its length.
    constexpr int64_t kLargestWindow = 256;
    if (!IsGradient && size[0] > kLargestWindow / size[1])
      throw plugin::Decline("the window is large");
    const auto forward = pooling.Forward(IsGradient ? dnnl::prop_kind::forward_training
                                                    : dnnl::prop_kind::forward_inference);
    RequireOptimized(forward);
    if (IsGradient) {
      const auto backward = pooling.Backward(forward);
      RequireOptimized(backward);
      pipeline_.Add(backward, {{DNNL_ARG_DIFF_DST, {Buffer::kA, pooling.output}},
                               {DNNL_ARG_DIFF_SRC, {Buffer::kResult, pooling.input}}});
    } else {
      pipeline_.Add(forward, {{DNNL_ARG_SRC, {Buffer::kA, pooling.input}},
                              {DNNL_ARG_DST, {Buffer::kResult, pooling.output}}});
    }
  }

  void Run(const plugin::Context& context) const {
    pipeline_.Run(context, context.input(IsGradient ? 1 : 0).data, nullptr, context.output(0).data);
  }

 private:
  Pipeline pipeline_;
};

}  // namespace

void RegisterPooling(RunnelRegistrar* registrar) {
  plugin::RegisterKernel<Average<false>>(registrar, "AvgPool");
  plugin::RegisterKernel<Average<true>>(registrar, "AvgPoolGrad");
}

}  // namespace runnel::onednn
