#include "runnel/compiler/analysis/offers.h"

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/kernels/fused/int8_params.h"

namespace runnel::passes {
namespace {

using fused::Contraction;
using simd::PostOps;

constexpr RunnelOperand kMissing = {-1, 0, 0, 0, 0};

RunnelWindowAxis AxisOf(const WindowAxis& axis) {
  return {axis.input, axis.output, axis.size, axis.stride, axis.dilation, axis.pad_before};
}

// The window of the convolution whose input's gradient a reversed one computes.
Window Unreversed(Window window) {
  std::swap(window.in_channels, window.out_channels);
  for (WindowAxis* axis : {&window.height, &window.width}) {
    std::swap(axis->input, axis->output);
    axis->pad_before = (axis->size - 1) * axis->dilation - axis->pad_before;
  }
  return window;
}

class OfferWriter {
 public:
  OfferWriter(const Node& node, Values inputs) : inputs_(std::move(inputs)) {
    offer_->origin = node.def->params;
    if (offer_->origin != nullptr) offer_->flops = offer_->origin->flops;
    offer_->a_zero_point = offer_->b_zero_point = kMissing;
    offer_->result_dtype = static_cast<RunnelDType>(node.outputs[0].dtype);
  }

  OfferWriter& MatMul(const Contraction& matmul) {
    offer_->kind = RUNNEL_OFFER_MATMUL;
    offer_->matmul = Describe(matmul, 0, 0, 1);
    row_stride_ = matmul.c_row_stride;
    return *this;
  }

  OfferWriter& Attention(const fused::AttentionParams& params) {
    MatMul(params.scores).Epilogue(params.epilogue);
    offer_->kind = RUNNEL_OFFER_ATTENTION;
    offer_->weighted_sum =
        Describe(params.weighted_sum, 1, -1, static_cast<int>(inputs_.size()) - 1);
    return *this;
  }

  OfferWriter& Convolution(RunnelOfferKind kind, const Window& window) {
    const int64_t a_columns =
        kind == RUNNEL_OFFER_INPUT_GRADIENT ? window.out_channels : window.in_channels;
    offer_->kind = kind;
    offer_->window = {.struct_size = sizeof(RunnelConvolution),
                      .batch = window.batch,
                      .height = AxisOf(window.height),
                      .width = AxisOf(window.width),
                      .in_channels = window.in_channels,
                      .out_channels = window.out_channels,
                      .groups = window.groups,
                      .a = {0, DTypeOf(0), 0, a_columns, 1},
                      .b = {1, RUNNEL_FLOAT, 0, window.out_channels, 1}};
    offer_->convolution = &offer_->window;
    if (offer_->origin == nullptr) offer_->flops = fused::FlopsOf(window);
    row_stride_ = fused::ResultSizeOf(kind, offer_->window).columns;
    return *this;
  }

  // `int8` has the steps that come between the epilogue's.
  OfferWriter& Epilogue(const fused::Epilogue& epilogue, const fused::Int8Params* int8 = nullptr) {
    for (const auto step :
         {PostOps::kShift, PostOps::kSecondShift, PostOps::kScale, PostOps::kBias}) {
      AddPerColumn(step == PostOps::kScale ? RUNNEL_POST_OP_MULTIPLY : RUNNEL_POST_OP_ADD,
                   epilogue.operands[step]);
    }
    if (int8 != nullptr && int8->round_trip) Add(RUNNEL_POST_OP_ROUND_TRIP, int8->round_trip);
    if (const std::optional<int> input = epilogue.operands[PostOps::kResidual]) {
      Add(RUNNEL_POST_OP_ADD_RESIDUAL, int8 != nullptr ? int8->residual : std::nullopt).operand = {
          *input, DTypeOf(*input), epilogue.residual_offset, row_stride_, 1};
    }
    AddPerColumn(RUNNEL_POST_OP_ADD, epilogue.operands[PostOps::kLastBias]);
    if (epilogue.low != -PostOps::kNoLimit || epilogue.high != PostOps::kNoLimit) {
      RunnelPostOp& clamp = Add(RUNNEL_POST_OP_CLAMP);
      clamp.low = epilogue.low;
      clamp.high = epilogue.high;
    }
    offer_->num_post_ops = static_cast<int32_t>(offer_->all_post_ops.size());
    if (epilogue.fused_loop) {
      offer_->fused_loop = &*epilogue.fused_loop;
      offer_->has_epilogue = true;
      offer_->needs_whole_rows = epilogue.fused_loop->NeedsWholeRows();
    }
    return *this;
  }

  OfferWriter& Int8(const fused::Int8Params& params) {
    offer_->matmuls[0].b.dtype = offer_->window.b.dtype = static_cast<RunnelDType>(params.b_dtype);
    offer_->a_zero_point = Numbers(params.a_zero_point);
    offer_->b_zero_point = Numbers(params.b_zero_point);
    AddPerColumn(RUNNEL_POST_OP_ADD, params.bias);
    for (const std::optional<int> scale : params.scales)
      AddPerColumn(RUNNEL_POST_OP_MULTIPLY, scale);
    Epilogue(params.epilogue, &params);
    if (params.result) {
      Add(RUNNEL_POST_OP_QUANTIZE, params.result);
      if (!offer_->has_epilogue) ++offer_->num_post_ops;
    }
    return *this;
  }

  OfferedNode Finish() {
    offer_->post_ops = offer_->all_post_ops.data();
    return {std::move(offer_), std::move(inputs_)};
  }

 private:
  RunnelDType DTypeOf(int input) const {
    return static_cast<RunnelDType>(inputs_[input].info().dtype);
  }

  // One, or one for each column.
  RunnelOperand Numbers(std::optional<int> input) const {
    if (!input) return kMissing;
    return {*input, DTypeOf(*input), 0, 0, inputs_[*input].info().shape.num_elements() > 1 ? 1 : 0};
  }

  const RunnelMatMul* Describe(const Contraction& matmul, int index, int a_input, int b_input) {
    std::vector<RunnelBatchAxis>& axes = offer_->batch_axes[index];
    for (const auto& [size, a_stride, b_stride, c_stride] : matmul.batch)
      axes.push_back({size, a_stride, b_stride, c_stride});
    const auto& [a, b] = std::tie(matmul.a, matmul.b);
    offer_->matmuls[index] = {.struct_size = sizeof(RunnelMatMul),
                              .m = matmul.m,
                              .n = matmul.n,
                              .k = matmul.k,
                              .a = {a_input, DTypeOf(0), a.offset, a.row_stride, a.column_stride},
                              .b = {b_input, RUNNEL_FLOAT, b.offset, b.row_stride, b.column_stride},
                              .c_row_stride = matmul.c_row_stride,
                              .num_batch_axes = static_cast<int32_t>(axes.size()),
                              .batch_axes = axes.data()};
    return &offer_->matmuls[index];
  }

  RunnelPostOp& Add(RunnelPostOpKind kind,
                    const std::optional<fused::Quantization>& quantization = {}) {
    RunnelPostOp& post_op = offer_->all_post_ops.emplace_back(
        RunnelPostOp{kind, RUNNEL_FLOAT, kMissing, kMissing, kMissing, 0, 0});
    if (quantization) {
      const bool is_signed = quantization->dtype == DType::kInt8;
      post_op.dtype = is_signed ? RUNNEL_INT8 : RUNNEL_UINT8;
      post_op.scale = Numbers(quantization->scale);
      post_op.zero_point = Numbers(quantization->zero_point);
      post_op.low = is_signed ? INT8_MIN : 0;
      post_op.high = is_signed ? INT8_MAX : UINT8_MAX;
    }
    return post_op;
  }

  void AddPerColumn(RunnelPostOpKind kind, std::optional<int> input) {
    if (input) Add(kind).operand = Numbers(input);
  }

  std::shared_ptr<fused::Offer> offer_ = std::make_shared<fused::Offer>();
  Values inputs_;
  // Of the result.
  int64_t row_stride_ = 0;
};

OfferedNode OfferOfFused(const Node& node) {
  const auto writer = [&] { return OfferWriter(node, node.inputs); };
  const NodeDef& def = *node.def;
  if (const auto* params = ParamsOf<fused::MatMulParams>(def))
    return writer().MatMul(params->matmul).Epilogue(params->epilogue).Finish();
  if (const auto* params = ParamsOf<fused::ConvolutionParams>(def)) {
    return writer()
        .Convolution(params->is_reversed ? RUNNEL_OFFER_INPUT_GRADIENT : RUNNEL_OFFER_CONVOLUTION,
                     params->is_reversed ? Unreversed(params->window) : params->window)
        .Epilogue(params->epilogue)
        .Finish();
  }
  if (const auto* params = ParamsOf<fused::AttentionParams>(def))
    return writer().Attention(*params).Finish();
  if (const auto* params = ParamsOf<fused::FilterGradientParams>(def))
    return writer().Convolution(RUNNEL_OFFER_FILTER_GRADIENT, params->window).Finish();
  if (const auto* params = ParamsOf<fused::Int8MatMulParams>(def))
    return writer().MatMul(params->matmul).Int8(*params).Finish();
  if (const auto* params = ParamsOf<fused::Int8ConvolutionParams>(def))
    return writer().Convolution(RUNNEL_OFFER_CONVOLUTION, params->window).Int8(*params).Finish();
  return {};
}

OfferedNode OfferOfUnfused(const Node& node) {
  const auto write = [&](RunnelOfferKind kind, const Shape& images, const Shape& filter, int a,
                         int b) {
    const auto window_of = IsConvolution(node) ? ConvolutionWindow : DepthwiseWindow;
    return OfferWriter(node, {node.inputs[a], node.inputs[b]})
        .Convolution(kind, *window_of(node.def->attrs, images, filter))
        .Finish();
  };
  const Shape& result = node.outputs[0].shape;
  const Shape& first = node.inputs[0].info().shape;
  const Shape& second = node.inputs[1].info().shape;
  if (node.Is(OpRole::kConvolutionInputGradient) || node.Is(OpRole::kDepthwiseInputGradient))
    return write(RUNNEL_OFFER_INPUT_GRADIENT, result, second, 2, 1);
  if (node.Is(OpRole::kConvolutionFilterGradient) || node.Is(OpRole::kDepthwiseFilterGradient))
    return write(RUNNEL_OFFER_FILTER_GRADIENT, first, result, 0, 2);
  return write(RUNNEL_OFFER_CONVOLUTION, first, second, 0, 1);
}

}  // namespace

bool ConvolvesImages(const Node& node) {
  return IsPlanarConvolution(node) || node.Is(OpRole::kDepthwiseConvolution) ||
         node.Is(OpRole::kDepthwiseInputGradient) || node.Is(OpRole::kDepthwiseFilterGradient);
}

OfferedNode OfferOf(const Node& node) {
  if (const FusedOpParams* params = node.def->params.get())
    return params->flops > 0 ? OfferOfFused(node) : OfferedNode();
  if (!ConvolvesImages(node) || node.outputs[0].dtype != DType::kFloat || !IsPureAndStatic(node) ||
      HasChannelsFirst(node.def->attrs))
    return {};
  return OfferOfUnfused(node);
}

}  // namespace runnel::passes
