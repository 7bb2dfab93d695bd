// Gives integer matmuls and convolutions to the fused int8 kernels, with packed weights and the ops
// that follow (analysis/int8_chain.h):
//
//   _Quantize(Relu(Mul(Cast(_IntegerMatMul(a, w)), scales)))
//
// becomes _Int8MatMul{scales, clamp, result}(a, _PackInt8(w), ...), which stores only bytes.

#include <algorithm>
#include <map>

#include "runnel/compiler/analysis/contraction.h"
#include "runnel/compiler/analysis/int8_chain.h"
#include "runnel/compiler/analysis/quantized_values.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::passes {
namespace {

// The multiplication of a fused node that is yet to be emitted. Its values are of the old graph.
struct Product {
  std::string_view op;
  std::shared_ptr<fused::Int8Params> params;
  Endpoint left;
  Endpoint right;
  // Null if the right operand is read as it is.
  std::shared_ptr<Packing> packing;
};

bool IsAllZeros(Endpoint bytes) {
  const Tensor& constant = bytes.info().constant;
  if (!constant.has_value()) return false;
  const auto* const first = static_cast<const char*>(constant.data());
  return std::count(first, first + ByteSize(constant), 0) == ByteSize(constant);
}

// The images of a convolution. Padding by their zero point goes into the window.
Endpoint UnpaddedImages(const Node& convolution, Window& window) {
  const Endpoint images = convolution.inputs[0];
  const Node& pad = *images.node;
  if (pad.op().name != "PadV2" || !IsPureAndStatic(pad) ||
      !pad.inputs[1].info().constant.has_value() ||
      !IsSameScalar(pad.inputs[2], convolution.inputs[2]))
    return BehindViews(images);
  const Integers margins = IntegersOf(pad.inputs[1].info().constant);
  if (margins[0] + margins[1] + margins[6] + margins[7] != 0) return images;
  for (int i = 2; WindowAxis* axis : {&window.height, &window.width}) {
    axis->input -= margins[i] + margins[i + 1];
    axis->pad_before += margins[i];
    i += 2;
  }
  return BehindViews(pad.inputs[0]);
}

class Int8Fuser {
 public:
  explicit Int8Fuser(const FunctionBody& function)
      : function_(function),
        uses_(function),
        views_(uses_),
        invariance_(uses_),
        is_taken_(uses_.num_ids()) {}

  FunctionBody Run() {
    const auto is_available = [&](const Node& node) {
      return uses_.IsFree(node) && !is_taken_[node.id] && !invariance_.IsHoisted(node);
    };
    // By the last node of each. They are planned backwards, so the later of two products that are
    // added takes the other as a residual.
    std::map<const Node*, std::pair<Product, Int8Chain>> fusions;
    for (size_t i = uses_.nodes().size(); i-- > 0;) {
      const Node& node = *uses_.nodes()[i];
      if (!IsIntegerProduct(node) || !is_available(node)) continue;
      std::optional<Product> product =
          node.Is(OpRole::kIntegerMatMul) ? PlanMatMul(node) : PlanConvolution(node);
      if (!product) continue;
      Int8Chain chain(node, product->params->columns(), {uses_, views_, invariance_, is_available});
      for (const Node* taken : chain.nodes()) is_taken_[taken->id] = true;
      const Node* const last = chain.nodes().back();
      fusions.try_emplace(last, std::move(*product), std::move(chain));
    }
    Rewriter rewriter(function_);
    for (const Node* node : uses_.nodes()) {
      if (const auto fusion = fusions.find(node); fusion != fusions.end()) {
        Emit(fusion->second.first, fusion->second.second, rewriter);
      } else {
        rewriter.Keep(*node);
      }
    }
    return rewriter.Finish();
  }

 private:
  // Reads through the views of both operands if it can. The columns must stay the node's own, since
  // zero points go with them. Rows that could be one matrix are copied into one.
  std::optional<StridedMatMul> ContractBest(const Node& node) const {
    const Shape& result = node.outputs[0].shape;
    const Labels labels = BatchLabelsOf(node);
    if (result.dim(-1) == 1 && labels.b.size() > 2) return std::nullopt;
    for (const StridedView& a : {views_.Of(node.inputs[0]), StridedView::Dense(node.inputs[0])}) {
      for (const StridedView& b : {views_.Of(node.inputs[1]), StridedView::Dense(node.inputs[1])}) {
        std::optional<StridedMatMul> strided = Contract(labels, a, b, result);
        if (strided && strided->matmul.n == result.dim(-1) &&
            (a.IsContiguous() || !IsScattered(strided->matmul)))
          return strided;
      }
    }
    return std::nullopt;
  }

  std::optional<Product> PlanMatMul(const Node& node) const {
    const std::optional<StridedMatMul> strided = ContractBest(node);
    if (!strided) return std::nullopt;
    const auto params = std::make_shared<fused::Int8MatMulParams>();
    params->matmul = strided->matmul;
    params->flops = params->matmul.flops();
    params->b_dtype = strided->b.info().dtype;
    const bool is_weight = invariance_.IsInvariant(*strided->b.node) && SharesB(params->matmul);
    return Product{
        "_Int8MatMul", params, strided->a, strided->b,
        is_weight ? fused::PackWeights(*params, strided->b.info().shape.num_elements()) : nullptr};
  }

  Product PlanConvolution(const Node& node) const {
    const auto params = std::make_shared<fused::Int8ConvolutionParams>();
    params->window = *ConvolutionWindow(node.def->attrs, node.inputs[0].info().shape,
                                        node.inputs[1].info().shape);
    params->flops = fused::FlopsOf(params->window);
    const Endpoint images = UnpaddedImages(node, params->window);
    const Endpoint filter = BehindViews(node.inputs[1]);
    params->b_dtype = filter.info().dtype;
    return {"_Int8Convolution", params, images, filter,
            invariance_.IsInvariant(*filter.node) ? fused::PackWeights(*params) : nullptr};
  }

  static void Emit(const Product& product, const Int8Chain& chain, Rewriter& rewriter) {
    const Node& origin = *chain.nodes().front();
    const Builder builder(*rewriter.graph(), origin);
    Values inputs = {rewriter.Map(product.left), rewriter.Map(product.right)};
    if (product.packing != nullptr)
      inputs[1] = {builder.AddFused("_PackInt8", {inputs[1]}, product.packing)};
    const auto add_zero_point = [&](Endpoint value) -> std::optional<int> {
      if (IsAllZeros(BehindViews(value))) return std::nullopt;
      inputs.push_back(rewriter.Map(BehindViews(value)));
      return static_cast<int>(inputs.size()) - 1;
    };
    product.params->a_zero_point = add_zero_point(origin.inputs[2]);
    product.params->b_zero_point = add_zero_point(origin.inputs[3]);
    chain.Describe(rewriter, *product.params, inputs);
    rewriter.Replace(*chain.nodes().back(),
                     OutputsOf(*builder.AddFused(product.op, inputs, product.params)));
  }

  const FunctionBody& function_;
  const Uses uses_;
  const StridedViews views_;
  const Invariance invariance_;
  // Whether it is part of a fusion already.
  std::vector<bool> is_taken_;
};

}  // namespace

FunctionBody FuseInt8(const FunctionBody& function, const PassContext& /*context*/) {
  const auto multiplies = [](const Node* node) { return IsIntegerProduct(*node); };
  if (std::ranges::none_of(function.graph->nodes(), multiplies)) return function;
  return Int8Fuser(function).Run();
}

}  // namespace runnel::passes
