#include "runnel/compiler/analysis/bids.h"

#include <algorithm>
#include <limits>

#include "runnel/compiler/analysis/builtin_cost.h"
#include "runnel/core/base/errors.h"

namespace runnel::passes {
namespace {

// A plan's runs, over which the cost of preparing it is spread. It is a heuristic.
constexpr double kExpectedRuns = 256;

// The provider's cost over the built-in kernel's.
double RelativeCost(const Provider& provider, const RunnelOffer& offer) {
  const std::optional<RunnelClaim> claim = AskForClaim(provider, offer);
  if (!claim) return std::numeric_limits<double>::infinity();
  return (claim->cost + claim->preparation_cost / kExpectedRuns) / offer.builtin_cost;
}

// The same for an offer that keeps nothing that depends on the batch. Even the post-ops do.
double RelativeCostInBatch(const Provider& provider, const fused::Offer& real, bool is_large) {
  constexpr int64_t kManyRows = 128;
  constexpr int64_t kManyImages = 8;
  RunnelOffer offer = static_cast<const RunnelOffer&>(real);
  offer.num_post_ops = 0;
  offer.has_epilogue = offer.needs_whole_rows = false;
  offer.result_dtype = real.a().dtype == RUNNEL_FLOAT ? RUNNEL_FLOAT : RUNNEL_INT32;
  RunnelMatMul matmul = real.matmuls[0];
  RunnelConvolution convolution = real.window;
  if (real.matmul != nullptr) {
    matmul.m = is_large ? kManyRows : 1;
    matmul.a = {matmul.a.input, matmul.a.dtype, 0, matmul.k, 1};
    matmul.c_row_stride = matmul.n;
    matmul.num_batch_axes = 0;
    offer.matmul = &matmul;
  } else {
    convolution.batch = is_large ? kManyImages : 1;
    offer.convolution = &convolution;
  }
  offer.builtin_cost = BuiltinCost(offer, real.origin != nullptr);
  return RelativeCost(provider, offer);
}

}  // namespace

std::optional<RunnelClaim> AskForClaim(const Provider& provider, const RunnelOffer& offer) {
  RunnelClaim claim = {};
  claim.struct_size = sizeof(RunnelClaim);
  if (!provider.def.claim(&offer, &claim)) return std::nullopt;
  // A cost that is NaN fails here.
  if (claim.cost >= 0 && claim.preparation_cost >= 0 && claim.num_post_ops >= 0 &&
      claim.num_post_ops <= offer.num_post_ops)
    return claim;
  throw StatusError(Internal("the plugin ", provider.name, " claims ", claim.num_post_ops, " of ",
                             offer.num_post_ops, " post-ops, at a cost of ", claim.cost, " and ",
                             claim.preparation_cost, " to prepare"));
}

std::vector<const Provider*> RankByCost(std::span<const Provider* const> providers,
                                        const fused::Offer& offer) {
  using Bid = std::pair<double, const Provider*>;
  std::vector<Bid> bids;
  for (const Provider* provider : providers) {
    // A product, so that a gain in one batch makes up for a loss by the same factor in the other.
    const double cost = offer.b_is_constant ? RelativeCostInBatch(*provider, offer, false) *
                                                  RelativeCostInBatch(*provider, offer, true)
                                            : RelativeCost(*provider, offer);
    if (cost <= 1) bids.emplace_back(cost, provider);
  }
  std::ranges::stable_sort(bids, {}, &Bid::first);
  std::vector<const Provider*> ranked(bids.size());
  std::ranges::transform(bids, ranked.begin(), &Bid::second);
  return ranked;
}

}  // namespace runnel::passes
