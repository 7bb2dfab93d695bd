// Gives matmuls and convolutions of floats to the fused kernels, which read through transposes and
// slices, take packed weights, and apply post-ops to their sums in registers:
//
//   Relu(BiasAdd(MatMul(Transpose(x), w), b))   becomes   _FusedMatMul{bias, clamp}(x, _Pack(w), b)
//
// The pass "weights" later takes the _Pack out of the run.

#include <map>

#include "runnel/compiler/analysis/contraction.h"
#include "runnel/compiler/analysis/invariance.h"
#include "runnel/compiler/analysis/post_op_chain.h"
#include "runnel/compiler/analysis/quantized_values.h"
#include "runnel/compiler/passes.h"
#include "runnel/compiler/passes/winograd.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/fused/padded_images.h"
#include "runnel/kernels/quantization/dequantizing_matmul.h"
#include "runnel/kernels/simd/depthwise_rows.h"

namespace runnel::passes {
namespace {

// A fused node that is yet to be emitted. Its values are those of the old graph.
struct Fusion {
  const Node* origin;
  std::string_view op;
  std::shared_ptr<fused::ParamsWithEpilogue> params;
  Endpoint left;
  Endpoint right;
  // Null if the right operand is read as it is.
  std::shared_ptr<Packing> packing;
  PostOpChain chain;
  std::string_view packing_op = "_Pack";
  // The inputs between the operands and those of the chain.
  Values further = {};
};

// Keeps the packed weights of a matmul as bytes, if they are dequantized ones. Those that fit the
// second-level cache as floats are faster so.
Fusion WithBytesIfLarge(Fusion fusion, const fused::Contraction& matmul) {
  constexpr int64_t kFewestWeights = 1 << 18;
  if (matmul.packed_for == nullptr || matmul.k * matmul.n < kFewestWeights) return fusion;
  const std::optional<QuantizedValue> weights = QuantizedValue::ByColumns(fusion.right, matmul);
  if (!weights) return fusion;
  const auto params = std::make_shared<fused::DequantizingMatMulParams>();
  params->matmul = matmul;
  params->Append(*fusion.params);
  return {fusion.origin,
          "_DequantizingMatMul",
          params,
          fusion.left,
          BehindViews(weights->bytes),
          fused::PackBytes(matmul),
          fusion.chain,
          "_PackBytes",
          {BehindViews(weights->scale), BehindViews(weights->zero_point)}};
}

// Null if the panels would be mostly padding.
std::shared_ptr<fused::PackParams> PanelsOf(Endpoint weights, int64_t k, int64_t n,
                                            fused::Contraction::Operand matrix) {
  constexpr int64_t kHarmlessPadding = 1 << 16;
  auto panels = std::make_shared<fused::PackParams>();
  panels->tiles = &simd::GetGemmTiles();
  const int64_t size = simd::PanelsSize(*panels->tiles, k, n);
  if (size > 2 * k * n + kHarmlessPadding) return nullptr;
  panels->k = k;
  panels->n = n;
  panels->matrix = matrix;
  // Then the weights can be rebuilt from the panels, and need not be held twice.
  panels->covers_input = weights.info().shape.num_elements() == k * n &&
                         (k - 1) * matrix.row_stride + (n - 1) * matrix.column_stride == k * n - 1;
  panels->outputs = {{DType::kFloat, {size}}};
  return panels;
}

std::shared_ptr<fused::PackParams> PanelsOf(Endpoint filter, const Window& window) {
  return PanelsOf(filter, window.taps() * window.in_channels, window.out_channels,
                  {0, window.out_channels, 1});
}

class MatMulFuser {
 public:
  explicit MatMulFuser(const FunctionBody& function)
      : function_(function),
        uses_(function),
        views_(uses_),
        invariance_(uses_),
        is_taken_(uses_.num_ids()),
        is_read_in_place_(uses_.num_ids()) {}

  FunctionBody Run() {
    // By the last node of each. They are planned backwards, so the later of two matmuls that are
    // added takes the other as a residual.
    std::map<const Node*, Fusion> fusions;
    for (size_t i = uses_.nodes().size(); i-- > 0;) {
      const Node& node = *uses_.nodes()[i];
      if (!IsAvailable(&node) || node.outputs[0].dtype != DType::kFloat) continue;
      std::optional<Fusion> fusion = Plan(node);
      if (!fusion) continue;
      is_read_in_place_[fusion->left.node->id] = is_read_in_place_[fusion->right.node->id] = true;
      PostOpChain& chain = fusion->chain;
      do {
        is_taken_[chain.last().id] = true;
      } while (IsAvailable(uses_.OnlyUse({&chain.last()}).node) &&
               chain.TryAdd(uses_.OnlyUse({&chain.last()}), views_, invariance_));
      RUNNEL_DCHECK(!fusions.contains(&chain.last()));
      fusions.emplace(&chain.last(), std::move(*fusion));
    }
    if (fusions.empty()) return function_;
    Rewriter rewriter(function_);
    for (const Node* node : uses_.nodes()) {
      if (const auto fusion = fusions.find(node); fusion != fusions.end()) {
        Emit(fusion->second, rewriter);
      } else {
        rewriter.Keep(*node);
      }
    }
    return rewriter.Finish();
  }

 private:
  bool IsAvailable(const Node* node) const {
    return node != nullptr && uses_.IsFree(*node) && !is_taken_[node->id] &&
           !invariance_.IsHoisted(*node);
  }

  // A variable that the run writes must be packed in each run. For so many rows that costs less
  // than what each work item would pack for itself.
  bool IsWorthPacking(Endpoint weights, int64_t rows) const {
    constexpr int64_t kManyRows = 1024;
    return invariance_.IsInvariant(*weights.node) ||
           (rows >= kManyRows && weights.node->Is(OpRole::kVariableRead));
  }

  std::optional<Fusion> Plan(const Node& node) const {
    if (node.def->attrs.Find(kWinogradAttr) != nullptr) return PlanWinograd(node);
    if (node.Is(OpRole::kDepthwiseConvolution) ||
        (node.Is(OpRole::kConvolution) && IsPlanarConvolution(node)))
      return PlanConvolution(node);
    return PlanMatMul(node);
  }

  // Reads through the views of both operands if it can, and else has one or both copied first.
  std::optional<StridedMatMul> ContractBest(const Node& node, const Labels& labels,
                                            const Shape& result) const {
    for (const StridedView& a : {views_.Of(node.inputs[0]), StridedView::Dense(node.inputs[0])}) {
      for (const StridedView& b : {views_.Of(node.inputs[1]), StridedView::Dense(node.inputs[1])}) {
        std::optional<StridedMatMul> strided = Contract(labels, a, b, result);
        if (strided && (a.IsContiguous() || !IsScattered(strided->matmul))) return strided;
      }
    }
    return std::nullopt;
  }

  std::optional<Fusion> PlanMatMul(const Node& node) const {
    const std::optional<Labels> labels = LabelsOf(node);
    if (!labels) return std::nullopt;
    const Node* last = &node;
    std::optional<StridedMatMul> strided;
    // A transpose of the result only permutes its labels.
    if (const Node* user = uses_.OnlyUse({&node}).node;
        IsAvailable(user) && !is_read_in_place_[node.id] && user->Is(OpRole::kTranspose) &&
        user->inputs[0].node == &node) {
      Labels transposed = {labels->a, labels->b, ""};
      for (const int64_t axis : IntegersOf(user->inputs[1].info().constant))
        transposed.c += labels->c[*ResolveAxis(axis, user->outputs[0].shape.rank())];
      strided = ContractBest(node, transposed, user->outputs[0].shape);
      if (strided && IsScattered(strided->matmul)) strided.reset();
      if (strided) last = user;
    }
    if (!strided) strided = ContractBest(node, *labels, node.outputs[0].shape);
    if (!strided) return std::nullopt;
    auto params = std::make_shared<fused::MatMulParams>();
    fused::Contraction& matmul = params->matmul = strided->matmul;
    params->flops = matmul.flops();
    params->parts = {node.op().name};
    if (last != &node) params->parts.push_back(last->op().name);
    const bool is_weight =
        SharesB(matmul) && IsWorthPacking(strided->b, matmul.batch_size() * matmul.m);
    const auto panels = is_weight ? PanelsOf(strided->b, matmul.k, matmul.n, matmul.b) : nullptr;
    if (panels != nullptr) matmul.packed_for = panels->tiles;
    return WithBytesIfLarge(
        {&node, "_FusedMatMul", params, strided->a, strided->b, panels, {*last, matmul.n}}, matmul);
  }

  std::optional<Fusion> PlanConvolution(const Node& node) const {
    const auto window_of = node.Is(OpRole::kConvolution) ? ConvolutionWindow : DepthwiseWindow;
    const Window window =
        *window_of(node.def->attrs, node.inputs[0].info().shape, node.inputs[1].info().shape);
    const bool is_depthwise = window.groups == window.out_channels &&
                              window.groups == window.in_channels &&
                              window.groups >= simd::kMinDepthwiseChannels &&
                              window.height.size <= simd::kMaxDepthwiseRows;
    if (!is_depthwise && (window.groups > 1 || !fused::PaddedImages::IsAffordable(window)))
      return std::nullopt;
    auto params = std::make_shared<fused::ConvolutionParams>();
    params->window = window;
    params->flops = fused::FlopsOf(window);
    params->parts = {node.op().name};
    const Endpoint filter = BehindViews(node.inputs[1]);
    const auto panels =
        !is_depthwise && IsWorthPacking(filter, window.batch * window.output_pixels())
            ? PanelsOf(filter, window)
            : nullptr;
    if (panels != nullptr) params->packed_for = panels->tiles;
    return Fusion{&node,
                  "_Convolution",
                  params,
                  BehindViews(node.inputs[0]),
                  filter,
                  panels,
                  {node, window.out_channels}};
  }

  Fusion PlanWinograd(const Node& node) const {
    auto params = std::make_shared<fused::ConvolutionParams>();
    const Window& window = params->window = ForwardWindowOf(node);
    params->flops = fused::FlopsOf(window);
    params->parts = {node.op().name};
    params->is_reversed = node.Is(OpRole::kConvolutionInputGradient);
    params->winograd = &simd::GetWinogradLoops(node.def->attrs.Get<int64_t>(kWinogradAttr));
    const Endpoint filter = BehindViews(node.inputs[1]);
    const auto panels = !params->is_reversed && invariance_.IsInvariant(*filter.node)
                            ? PanelsOf(filter, window)
                            : nullptr;
    if (panels != nullptr) params->packed_for = panels->tiles;
    return {&node,
            "_Convolution",
            params,
            BehindViews(node.inputs[params->is_reversed ? 2 : 0]),
            filter,
            panels,
            {node, window.out_channels}};
  }

  static void Emit(const Fusion& fusion, Rewriter& rewriter) {
    const Builder builder(*rewriter.graph(), *fusion.origin);
    Values inputs = {rewriter.Map(fusion.left), rewriter.Map(fusion.right)};
    if (fusion.packing != nullptr)
      inputs[1] = {builder.AddFused(fusion.packing_op, {inputs[1]}, fusion.packing)};
    for (const Endpoint value : fusion.further) inputs.push_back(rewriter.Map(value));
    fusion.chain.Describe(rewriter, *fusion.params, inputs);
    rewriter.Replace(fusion.chain.last(),
                     OutputsOf(*builder.AddFused(fusion.op, inputs, fusion.params)));
  }

  const FunctionBody& function_;
  const Uses uses_;
  const StridedViews views_;
  const Invariance invariance_;
  // Whether it is part of a fusion already.
  std::vector<bool> is_taken_;
  // Whether a later matmul reads it, whatever transposes lie between them.
  std::vector<bool> is_read_in_place_;
};

}  // namespace

FunctionBody FuseMatMuls(const FunctionBody& function, const PassContext& /*context*/) {
  return MatMulFuser(function).Run();
}

}  // namespace runnel::passes
