// Offers each matmul, convolution and attention to the plugins' providers. A node that one of them
// wins keeps its post-ops and its epilogue, and its weights are packed as that provider wants:
//
//   _FusedMatMul(x, _Weight{_Pack(w)})   becomes   _ClaimedMatMul(x, _Weight{_ClaimedPack(w)})
//
// Weights are computed only for the plans that read them, so the first packing never is.

#include <algorithm>
#include <map>

#include "runnel/compiler/analysis/bids.h"
#include "runnel/compiler/analysis/builtin_cost.h"
#include "runnel/compiler/analysis/invariance.h"
#include "runnel/compiler/analysis/offers.h"
#include "runnel/compiler/analysis/write_log.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

static_assert(RUNNEL_PRECISION_BF16X3 == static_cast<int>(Precision::kBf16x3));
static_assert(RUNNEL_PRECISION_BF16 == static_cast<int>(Precision::kBf16));

// An offer's b, as it is before any packing.
struct RightOperand {
  // What holds it, or else a _Weight that is packed from it.
  Endpoint value;
  const WeightParams* packed = nullptr;

  static RightOperand Of(Endpoint input) {
    const Node& node = *input.node;
    if (ParamsOf<Packing>(*node.def) != nullptr) return {BehindViews(node.inputs[0])};
    const auto* weight = ParamsOf<WeightParams>(*node.def);
    if (weight != nullptr && weight->packing != nullptr) return {input, weight};
    return {BehindViews(input)};
  }

  const ValueInfo& info() const { return packed != nullptr ? packed->unpacked_info : value.info(); }
};

struct Claimed {
  std::shared_ptr<fused::ClaimedParams> params;
  Values inputs;
  RightOperand b;
};

// Whether b is one matrix, which is all that can be packed.
bool HasOneB(const fused::Offer& offer) {
  if (offer.kind == RUNNEL_OFFER_ATTENTION || offer.kind == RUNNEL_OFFER_FILTER_GRADIENT)
    return false;
  return std::ranges::all_of(offer.batch_axes[0],
                             [](const RunnelBatchAxis& axis) { return axis.b_stride == 0; });
}

bool CoversItsTensor(const fused::Offer& offer, const RightOperand& b) {
  if (offer.matmul == nullptr) return true;
  const RunnelMatMul& matmul = *offer.matmul;
  const int64_t last =
      (matmul.k - 1) * matmul.b.row_stride + (matmul.n - 1) * matmul.b.column_stride;
  return b.info().shape.num_elements() == matmul.k * matmul.n && last == matmul.k * matmul.n - 1;
}

// An emulated precision has rounded the factors already. A depthwise convolution waits for memory.
RunnelPrecision PrecisionOf(const fused::Offer& offer, const CompilerOptions& options) {
  const RunnelConvolution& window = offer.window;
  if (options.emulate_precision || offer.a().dtype != RUNNEL_FLOAT ||
      (window.groups > 1 && window.groups == window.in_channels))
    return RUNNEL_PRECISION_F32;
  return static_cast<RunnelPrecision>(options.precision);
}

std::string_view OpFor(RunnelOfferKind kind) {
  if (kind == RUNNEL_OFFER_MATMUL) return "_ClaimedMatMul";
  return kind == RUNNEL_OFFER_ATTENTION ? "_ClaimedAttention" : "_ClaimedConvolution";
}

class Auction {
 public:
  Auction(const FunctionBody& function, const PassContext& context,
          std::span<const Provider* const> providers)
      : function_(function), context_(context), providers_(providers) {}

  FunctionBody Run() {
    const Nodes nodes = LiveNodes(function_);
    std::map<const Node*, Claimed> claims;
    for (const Node* node : nodes) {
      if (std::optional<Claimed> claimed = Offer(*node)) claims.emplace(node, std::move(*claimed));
    }
    if (claims.empty()) return function_;
    Rewriter rewriter(function_);
    for (const Node* node : nodes) {
      if (const auto claimed = claims.find(node); claimed != claims.end()) {
        Emit(*node, claimed->second, rewriter);
      } else {
        rewriter.Keep(*node);
      }
    }
    return rewriter.Finish();
  }

 private:
  // The pass "weights" leaves large constants and variables as they are, unless they are packed.
  bool IsConstant(const Node& node) {
    if (ParamsOf<WeightParams>(*node.def) != nullptr) return true;
    if (!node.is_constant() && !(IsRead(node) && node.inputs[0].node->is_constant())) return false;
    if (!invariance_) invariance_.emplace(Uses(function_));
    return invariance_->IsInvariant(node);
  }

  std::optional<Claimed> Offer(const Node& node) {
    auto [offer, inputs] = OfferOf(node);
    if (offer == nullptr) return std::nullopt;
    const RightOperand b = RightOperand::Of(inputs[1]);
    offer->precision = PrecisionOf(*offer, context_.options);
    offer->b_is_constant = HasOneB(*offer) && IsConstant(*b.value.node);
    offer->builtin_cost = BuiltinCost(*offer, offer->origin != nullptr);
    const std::vector<const Provider*> ranked =
        context_.host.kernels == kAutoKernels ? RankByCost(providers_, *offer)
                                              : std::vector(providers_.begin(), providers_.end());
    for (const Provider* provider : ranked) {
      const std::optional<RunnelClaim> claim = AskForClaim(*provider, *offer);
      if (!claim) continue;
      std::vector<const ValueInfo*> infos(inputs.size());
      std::ranges::transform(inputs, infos.begin(), [](Endpoint input) { return &input.info(); });
      infos[1] = &b.info();
      const auto prepared =
          PreparedClaim::Create(*provider, offer, {*node.def, infos, node.outputs, context_.host});
      if (prepared.status().code() == StatusCode::kUnimplemented) continue;
      if (!prepared.ok()) throw StatusError(node.def->Blame(prepared.status()));
      const auto params = std::make_shared<fused::ClaimedParams>();
      params->offer = offer;
      params->claim = *prepared;
      params->claimed_post_ops = claim->num_post_ops;
      return Claimed{params, std::move(inputs), b};
    }
    return std::nullopt;
  }

  WeightOutput WeightOf(const RightOperand& b) const {
    if (b.packed != nullptr) return b.packed->unpacked;
    const Node& node = *b.value.node;
    if (const auto* weight = ParamsOf<WeightParams>(*node.def)) return weight->value;
    WeightCache& cache = context_.host.weights;
    if (node.is_constant()) return {cache.Constant(node.outputs[0].constant)};
    return {cache.Computed(node.def, {{cache.Constant(node.inputs[0].info().constant)}})};
  }

  static Endpoint AddWeight(const Builder& builder, WeightOutput value, const ValueInfo& info,
                            std::string_view op) {
    auto params = std::make_shared<WeightParams>();
    params->outputs = {info.WithoutValue()};
    params->parts = {op};
    params->value = std::move(value);
    return {builder.AddFused("_Weight", {}, std::move(params))};
  }

  // In the form that the provider reads.
  Endpoint AddB(const Builder& builder, const Claimed& claimed, const Rewriter& rewriter) const {
    const RightOperand& b = claimed.b;
    const Endpoint unpacked = b.packed != nullptr
                                  ? AddWeight(builder, WeightOf(b), b.info(), "_Weight")
                                  : rewriter.Map(b.value);
    const std::optional<PackingRequest>& request = claimed.params->claim->packing();
    if (!request) return unpacked;
    const auto packing = std::make_shared<fused::ClaimedPacking>();
    packing->offer = claimed.params->offer;
    packing->claim = claimed.params->claim;
    packing->covers_input = CoversItsTensor(*packing->offer, b);
    packing->outputs = {{DType::kUInt8, {request->bytes}}};
    // Only the weight cache runs this node.
    const Node& pack = *builder.AddFused("_ClaimedPack", {unpacked}, packing);
    return AddWeight(builder, {context_.host.weights.Computed(pack.def, {WeightOf(b)})},
                     pack.outputs[0], pack.op().name);
  }

  void Emit(const Node& node, const Claimed& claimed, Rewriter& rewriter) const {
    const Builder builder(*rewriter.graph(), node);
    fused::ClaimedParams& params = *claimed.params;
    const fused::Offer& offer = *params.offer;
    params.outputs = node.outputs.ToVector();
    params.parts = offer.origin != nullptr ? offer.origin->parts
                                           : std::vector<std::string_view>{node.op().name};
    params.flops = offer.flops;
    Values inputs = rewriter.Map(claimed.inputs);
    inputs[1] = AddB(builder, claimed, rewriter);
    rewriter.Replace(node, OutputsOf(*builder.AddFused(OpFor(offer.kind), inputs, claimed.params,
                                                       rewriter.Map(node.control_inputs))));
  }

  const FunctionBody& function_;
  const PassContext& context_;
  const std::span<const Provider* const> providers_;
  std::optional<Invariance> invariance_;
};

}  // namespace

FunctionBody OfferToProviders(const FunctionBody& function, const PassContext& context) {
  const std::vector<const Provider*> providers = ProvidersFor(context.host);
  return providers.empty() ? function : Auction(function, context, providers).Run();
}

}  // namespace runnel::passes
