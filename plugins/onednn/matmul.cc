#include <algorithm>
#include <functional>
#include <numeric>

#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/pipeline.h"

namespace runnel::onednn {
namespace {

// oneDNN broadcasts only between tensors of one rank, so missing dimensions are given the size 1.
Layout MatricesLayout(std::span<const int64_t> shape, size_t rank, bool transposed) {
  Dims dims(rank - shape.size(), 1);
  dims.insert(dims.end(), shape.begin(), shape.end());
  Dims strides(rank, 1);
  for (size_t axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * dims[axis];
  if (transposed) {
    std::swap(dims[rank - 2], dims[rank - 1]);
    std::swap(strides[rank - 2], strides[rank - 1]);
  }
  return {dims, dnnl::memory::data_type::f32, strides};
}

Dims AsOneMatrix(const Dims& dims) {
  Dims matrix = {1, dims.back()};
  for (size_t axis = 0; axis + 1 < dims.size(); ++axis) matrix[0] *= dims[axis];
  return matrix;
}

template <bool IsBatched>
class MatMul : public Pipeline {
 public:
  explicit MatMul(const plugin::Context& context) : Pipeline(context) {
    const auto dims_of = [](const plugin::Tensor& tensor) {
      return Dims(tensor.shape().begin(), tensor.shape().end());
    };
    const bool flip_a = context.IntAttr(IsBatched ? "adj_x" : "transpose_a") != 0;
    const bool flip_b = context.IntAttr(IsBatched ? "adj_y" : "transpose_b") != 0;
    Dims left = dims_of(context.input(0));
    const Dims right = dims_of(context.input(1));
    Dims result = dims_of(context.output(0));
    // Against one matrix, the rows of the whole batch make one matmul.
    if (right.size() == 2 && !flip_a) {
      left = AsOneMatrix(left);
      result = AsOneMatrix(result);
    }
    // Below this, calling oneDNN costs more than the host's kernel takes.
    constexpr double kFewestMultiplications = 16384;
    const auto depth = static_cast<double>(left[left.size() - (flip_a ? 2 : 1)]);
    if (std::accumulate(result.begin(), result.end(), depth, std::multiplies<double>()) <
        kFewestMultiplications)
      throw plugin::Decline("the product is small");
    // oneDNN adds up a sum in one run, whose error grows with its length.
    constexpr double kLongestSum = 1 << 17;
    if (depth > kLongestSum) throw plugin::Decline("the sums are long");
    if (result.size() > DNNL_MAX_NDIMS) throw plugin::Decline("too many dimensions");
    const Layout a = MatricesLayout(left, result.size(), flip_a);
    const Layout b = MatricesLayout(right, result.size(), flip_b);
    const Layout c = MatricesLayout(result, result.size(), /*transposed=*/false);
    const auto description = Optimized(dnnl::matmul::primitive_desc(
        Engine(), AsFactor(a), AsFactor(b), c, Attributes(), /*allow_empty=*/true));
    Add(description, {{DNNL_ARG_SRC, InLayout(InputBuffer(0, a), AsFactor(a))},
                      {DNNL_ARG_WEIGHTS, InLayout(InputBuffer(1, b), AsFactor(b))},
                      {DNNL_ARG_DST, OutputBuffer(c)}});
  }
};

}  // namespace

void RegisterMatMul(RunnelRegistrar* registrar) {
  plugin::RegisterKernel<MatMul<false>>(registrar, "MatMul");
  plugin::RegisterKernel<MatMul<true>>(registrar, "BatchMatMul");
  plugin::RegisterKernel<MatMul<true>>(registrar, "BatchMatMulV2");
}

}  // namespace runnel::onednn
