#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/pipeline.h"

namespace runnel::onednn {
namespace {

Layout MatrixLayout(const plugin::Tensor& matrix, bool transposed) {
  return transposed ? FloatLayout({matrix.dims[1], matrix.dims[0]}, Tag::ba)
                    : FloatLayout({matrix.dims[0], matrix.dims[1]}, Tag::ab);
}

class MatMul : public Pipeline {
 public:
  explicit MatMul(const plugin::Context& context) : Pipeline(context) {
    const Layout a = MatrixLayout(context.input(0), context.IntAttr("transpose_a") != 0);
    const Layout b = MatrixLayout(context.input(1), context.IntAttr("transpose_b") != 0);
    const Layout product = MatrixLayout(context.output(0), /*transposed=*/false);
    Add(Optimized(dnnl::matmul::primitive_desc(Engine(), a, b, product, Attributes(),
                                               /*allow_empty=*/true)),
        {{DNNL_ARG_SRC, InputBuffer(0, a)},
         {DNNL_ARG_WEIGHTS, InputBuffer(1, b)},
         {DNNL_ARG_DST, OutputBuffer(product)}});
  }
};

}  // namespace

void RegisterMatMul(RunnelRegistrar* registrar) {
  plugin::RegisterKernel<MatMul>(registrar, "MatMul");
}

}  // namespace runnel::onednn
