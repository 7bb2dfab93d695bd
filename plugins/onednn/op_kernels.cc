// Each describes its node as an offer without post-ops, and runs what a claim of that would.

#include <algorithm>

#include "runnel/plugins/onednn/geometry.h"
#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/work_items.h"

namespace runnel::onednn {
namespace {

RunnelOperand FloatInput(int index, int64_t row_stride = 0, int64_t column_stride = 1) {
  return {index, RUNNEL_FLOAT, 0, row_stride, column_stride};
}

// The kernel refers to the offer, and that to a subclass's members.
class OpKernel {
 public:
  OpKernel(const OpKernel&) = delete;
  OpKernel& operator=(const OpKernel&) = delete;

  void Run(const plugin::Context& context) const { kernel->Run(context); }

 protected:
  OpKernel(const plugin::Context& context, RunnelOfferKind kind) {
    RequireFloatElements(context);
    offer.struct_size = sizeof(RunnelOffer);
    offer.kind = kind;
    offer.a_zero_point.input = offer.b_zero_point.input = -1;
    offer.result_dtype = RUNNEL_FLOAT;
  }

  RunnelOffer offer = {};
  Kernel kernel;
};

template <bool IsBatched>
class MatMul : public OpKernel {
 public:
  explicit MatMul(const plugin::Context& context) : OpKernel(context, RUNNEL_OFFER_MATMUL) {
    Describe(context);
    // Below this, calling oneDNN costs more than the host's kernel takes.
    constexpr double kFewestMultiplications = 16384;
    if (1.0 * matmul_.m * matmul_.n * matmul_.k < kFewestMultiplications)
      throw plugin::Decline("the product is small");
    // The host's kernel multiplies a few rows without packing b.
    constexpr int64_t kFewestRows = 32;
    if (matmul_.m < kFewestRows || matmul_.n == 1) throw plugin::Decline("a factor is thin");
    if (matmul_.k > kLongestSum) throw plugin::Decline("the sums are long");
    if (!CanRun(Arithmetic::kF32)) throw plugin::Decline("the CPU lacks AVX2");
    offer.matmul = &matmul_;
    kernel = PrepareTiledMatMul(context, offer, Arithmetic::kF32);
  }

 private:
  void Describe(const plugin::Context& context) {
    const plugin::Tensor a = context.input(0);
    const plugin::Tensor b = context.input(1);
    const plugin::Tensor c = context.output(0);
    // Counted from the last. A dimension that a tensor lacks is broadcast.
    const auto size_of = [](const plugin::Tensor& tensor, int axis) {
      return axis < tensor.rank ? tensor.dims[tensor.rank - 1 - axis] : 1;
    };
    const bool flip_a = context.IntAttr(IsBatched ? "adj_x" : "transpose_a") != 0;
    const bool flip_b = context.IntAttr(IsBatched ? "adj_y" : "transpose_b") != 0;
    int64_t m = size_of(c, 1);
    const int64_t n = size_of(c, 0);
    const int64_t k = size_of(a, flip_a ? 1 : 0);
    RunnelBatchAxis dense = {1, m * k, k * n, m * n};
    for (int axis = 2; axis < c.rank; ++axis) {
      const int64_t size = size_of(c, axis);
      if (batch_.empty() && size_of(b, axis) == 1 && (!flip_a || size == 1)) {
        // Against one matrix, the rows of a batch make one matmul.
        m *= size;
      } else {
        batch_.push_back({size, size_of(a, axis) == 1 ? 0 : dense.a_stride,
                          size_of(b, axis) == 1 ? 0 : dense.b_stride, dense.c_stride});
      }
      dense.a_stride *= size_of(a, axis);
      dense.b_stride *= size_of(b, axis);
      dense.c_stride *= size;
    }
    matmul_ = {.struct_size = sizeof(RunnelMatMul),
               .m = m,
               .n = n,
               .k = k,
               .a = flip_a ? FloatInput(0, 1, m) : FloatInput(0, k, 1),
               .b = flip_b ? FloatInput(1, 1, k) : FloatInput(1, n, 1),
               .c_row_stride = n,
               .num_batch_axes = static_cast<int32_t>(batch_.size()),
               .batch_axes = batch_.data()};
  }

  std::vector<RunnelBatchAxis> batch_;
  RunnelMatMul matmul_ = {};
};

template <RunnelOfferKind Kind>
class Convolution : public OpKernel {
 public:
  explicit Convolution(const plugin::Context& context) : OpKernel(context, Kind) {
    // A gradient's op is given the shape of its result in place of that tensor.
    const plugin::Tensor result = context.output(0);
    const plugin::Tensor input = Kind == RUNNEL_OFFER_INPUT_GRADIENT ? result : context.input(0);
    const plugin::Tensor filter = Kind == RUNNEL_OFFER_FILTER_GRADIENT ? result : context.input(1);
    const plugin::Tensor output = Kind == RUNNEL_OFFER_CONVOLUTION ? result : context.input(2);
    geometry_ = GeometryOf(context, input, output, {filter.dims[0], filter.dims[1]},
                           SpatialAttr(context, "dilations"));
    // A depthwise filter is laid out as that of a convolution in groups of one channel.
    geometry_.groups = input.dims[3] / (filter.dims[2] * filter.dims[3] / output.dims[3]);
    geometry_.a = FloatInput(Kind == RUNNEL_OFFER_INPUT_GRADIENT ? 2 : 0);
    geometry_.b = FloatInput(Kind == RUNNEL_OFFER_FILTER_GRADIENT ? 2 : 1);
    offer.convolution = &geometry_;
    kernel = PrepareDirectConvolution(context, offer, Arithmetic::kF32);
  }

 private:
  RunnelConvolution geometry_ = {};
};

}  // namespace

void RegisterOpKernels(RunnelRegistrar* registrar) {
  using plugin::RegisterKernel;
  using Forward = Convolution<RUNNEL_OFFER_CONVOLUTION>;
  using InputGradient = Convolution<RUNNEL_OFFER_INPUT_GRADIENT>;
  using FilterGradient = Convolution<RUNNEL_OFFER_FILTER_GRADIENT>;
  RegisterKernel<MatMul<false>>(registrar, "MatMul");
  RegisterKernel<MatMul<true>>(registrar, "BatchMatMul");
  RegisterKernel<MatMul<true>>(registrar, "BatchMatMulV2");
  RegisterKernel<Forward>(registrar, "Conv2D");
  RegisterKernel<InputGradient>(registrar, "Conv2DBackpropInput");
  RegisterKernel<FilterGradient>(registrar, "Conv2DBackpropFilter");
  RegisterKernel<Forward>(registrar, "DepthwiseConv2dNative");
  RegisterKernel<InputGradient>(registrar, "DepthwiseConv2dNativeBackpropInput");
  RegisterKernel<FilterGradient>(registrar, "DepthwiseConv2dNativeBackpropFilter");
}

}  // namespace runnel::onednn
