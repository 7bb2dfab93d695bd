// Convolutions and their gradients on oneDNN's primitives for them. Images stay NHWC. The layout
// that oneDNN prefers for a filter changes with the images' size, so each run reorders it.

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>

#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/padding.h"
#include "runnel/plugins/onednn/work_items.h"
#include "runnel/plugins/onednn/zero_points.h"

namespace runnel::onednn {
namespace {

constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;

int64_t ElementsOf(const Layout& layout) { return layout.get_size() / sizeof(float); }

// The tensors of the forward convolution, whichever of them an offer computes.
struct Convolution {
  explicit Convolution(const RunnelConvolution& geometry)
      : input(InputLayout(geometry)),
        filter(FilterLayout(geometry)),
        any_filter(FloatLayout(filter.get_dims(), Tag::any)),
        output(OutputLayout(geometry)),
        window(geometry) {}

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
};

template <typename T>
[[gnu::target("avx2")]] void Widen(const void* __restrict integers, int64_t count,
                                   const std::vector<float>& zero_points,
                                   float* __restrict floats) {
  const auto* from = static_cast<const T*>(integers);
  const int64_t columns = std::ssize(zero_points);
  for (int64_t i = 0; i < count; i += columns) {
    for (int64_t j = 0; j < columns; ++j) floats[i + j] = from[i + j] - zero_points[j];
  }
}

// Leaves int32 in the floats' place.
[[gnu::target("avx2")]] void ToIntegers(float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    values[i] = std::bit_cast<float>(static_cast<int32_t>(values[i]));
}

// oneDNN's code for the gradient of a 1x1 filter gathers strided pixels in its scratchpad. It
// writes past the end if their channels are fewer than a vector, and with AVX2 it needs whole
// vectors.
bool MisplacesStridedPixels(std::string_view implementation, const RunnelConvolution& geometry) {
  if (implementation.find("1x1") == std::string_view::npos) return false;
  if (geometry.height.stride == 1 && geometry.width.stride == 1) return false;
  const int64_t channels = geometry.in_channels / geometry.groups;
  return implementation.ends_with("avx2") ? channels % 8 != 0 : channels < 16;
}

class DirectConvolution final : public plugin::ClaimedKernel {
 public:
  DirectConvolution(const plugin::Context& context, const RunnelOffer& offer, Arithmetic arithmetic)
      : offer_(offer),
        geometry_(*offer.convolution),
        is_bfloat16_(arithmetic == Arithmetic::kBf16),
        pipeline_(context),
        padding_(geometry_) {
    const Convolution conv(geometry_);
    const Layout result = offer.kind == RUNNEL_OFFER_CONVOLUTION      ? AddForward(conv)
                          : offer.kind == RUNNEL_OFFER_INPUT_GRADIENT ? AddInputGradient(conv)
                                                                      : AddFilterGradient(conv);
    columns_ =
        offer.kind == RUNNEL_OFFER_INPUT_GRADIENT ? geometry_.in_channels : geometry_.out_channels;
    rows_ = ElementsOf(result) / columns_;
    if (is_integer()) {
      wide_a_ = pipeline_.Temporary(conv.input);
      wide_b_ = pipeline_.Temporary(conv.filter);
    }
    if (NeedsFinish(offer) && (is_integer() || offer.result_dtype != RUNNEL_FLOAT))
      sums_ = pipeline_.Temporary(result);
  }

  void Run(const plugin::Context& context) const override {
    const float* const a =
        FloatsOf(context, geometry_.a, offer_.a_zero_point, wide_a_, geometry_.in_channels);
    const float* const b =
        FloatsOf(context, geometry_.b, offer_.b_zero_point, wide_b_, geometry_.out_channels);
    auto* const sums =
        static_cast<float*>(sums_ ? context.scratch() + sums_->offset : context.output(0).data);
    pipeline_.Run(context, a, b, sums);
    if (offer_.kind == RUNNEL_OFFER_CONVOLUTION) {
      padding_.AddToOutput(b, sums);
    } else if (offer_.kind == RUNNEL_OFFER_INPUT_GRADIENT) {
      padding_.RemoveFromInputGradient(b, a, sums);
    } else {
      padding_.AddToFilterGradient(b, sums);
    }
    if (is_integer() || NeedsFinish(offer_)) Finish(context, sums);
  }

 private:
  bool is_integer() const { return geometry_.a.dtype != RUNNEL_FLOAT; }

  Layout AsFactor(const Layout& layout) const {
    if (!is_bfloat16_) return layout;
    if (layout.get_format_kind() == dnnl::memory::format_kind::any)
      return {layout.get_dims(), DataType::bf16, Tag::any};
    return {layout.get_dims(), DataType::bf16, layout.get_strides()};
  }
  Buffer Factor(Buffer::Home home, const Layout& layout) {
    return pipeline_.InLayout({home, layout}, AsFactor(layout));
  }

  // Each returns the result's layout.
  Layout AddForward(const Convolution& conv) {
    const auto description =
        conv.Forward(AsFactor(conv.input), AsFactor(conv.any_filter), conv.output);
    RequireOptimized(description);
    const Buffer filter = pipeline_.InLayout({Buffer::kB, conv.filter}, description.weights_desc());
    pipeline_.Add(description, {{DNNL_ARG_SRC, Factor(Buffer::kA, conv.input)},
                                {DNNL_ARG_WEIGHTS, filter},
                                {DNNL_ARG_DST, {Buffer::kResult, conv.output}}});
    return conv.output;
  }

  Layout AddInputGradient(const Convolution& conv) {
    // The time to prepare grows with the stride: 6 seconds for 100,000.
    constexpr int64_t kLongestStride = 1024;
    if (std::ranges::max(conv.window.strides) > kLongestStride)
      throw plugin::Decline("the stride is too long");
    const auto description = conv.Backward<dnnl::convolution_backward_data>(
        conv.input, AsFactor(conv.any_filter), AsFactor(conv.output));
    RequireOptimized(description);
    const Buffer filter = pipeline_.InLayout({Buffer::kB, conv.filter}, description.weights_desc());
    pipeline_.Add(description, {{DNNL_ARG_DIFF_DST, Factor(Buffer::kA, conv.output)},
                                {DNNL_ARG_WEIGHTS, filter},
                                {DNNL_ARG_DIFF_SRC, {Buffer::kResult, conv.input}}});
    return conv.input;
  }

  Layout AddFilterGradient(const Convolution& conv) {
    const auto description = conv.Backward<dnnl::convolution_backward_weights>(
        AsFactor(conv.input), conv.any_filter, AsFactor(conv.output));
    RequireOptimized(description);
    if (MisplacesStridedPixels(description.impl_info_str(), geometry_))
      throw plugin::Decline("oneDNN's result would be wrong");
    const Buffer gradient = pipeline_.Temporary(description.diff_weights_desc());
    pipeline_.Add(description, {{DNNL_ARG_SRC, Factor(Buffer::kA, conv.input)},
                                {DNNL_ARG_DIFF_DST, Factor(Buffer::kB, conv.output)},
                                {DNNL_ARG_DIFF_WEIGHTS, gradient}});
    pipeline_.Reorder(gradient, {Buffer::kResult, conv.filter});
    return conv.filter;
  }

  // The factor itself, or if it has a wide buffer, its distances from the zero point.
  static const float* FloatsOf(const plugin::Context& context, const RunnelOperand& factor,
                               const RunnelOperand& zero_point, const std::optional<Buffer>& wide,
                               int64_t columns) {
    if (!wide) return context.DataOf<float>(factor);
    std::vector<float> zero_points(columns);
    for (int64_t j = 0; j < columns; ++j) zero_points[j] = ZeroPointAt(context, zero_point, j);
    auto* const floats = reinterpret_cast<float*>(context.scratch() + wide->offset);
    const auto widen = factor.dtype == RUNNEL_INT8 ? Widen<int8_t> : Widen<uint8_t>;
    widen(context.DataOf(factor), ElementsOf(wide->layout), zero_points, floats);
    return floats;
  }

  void Finish(const plugin::Context& context, float* sums) const {
    constexpr int64_t kBlockElements = 8192;
    const Cut blocks = Cut::Every(rows_, CeilDiv(kBlockElements, columns_));
    const int tasks = static_cast<int>(std::min<int64_t>(context.thread_limit(), blocks.count));
    WorkItems items(blocks.count, tasks);
    context.RunTasks(tasks, [&](int task) {
      items.Take(task, [&](int64_t block) {
        const int64_t first = block * blocks.size;
        const int64_t rows = blocks.SizeOf(block);
        float* const values = sums + first * columns_;
        if (is_integer()) ToIntegers(values, rows * columns_);
        if (NeedsFinish(offer_))
          context.Finish(task,
                         {sizeof(RunnelBlock), 0, first, rows, 0, columns_, values, columns_});
      });
    });
  }

  const RunnelOffer& offer_;
  const RunnelConvolution& geometry_;
  bool is_bfloat16_;
  Pipeline pipeline_;
  PaddingTerms padding_;
  // Of the result.
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::optional<Buffer> wide_a_;
  std::optional<Buffer> wide_b_;
  // Where they are not of the result's type.
  std::optional<Buffer> sums_;
};

}  // namespace

Kernel PrepareDirectConvolution(const plugin::Context& context, const RunnelOffer& offer,
                                Arithmetic arithmetic) {
  return std::make_unique<DirectConvolution>(context, offer, arithmetic);
}

}  // namespace runnel::onednn
