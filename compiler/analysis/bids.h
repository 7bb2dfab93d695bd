// Which providers may have an offer, and in what order.

#pragma once

#include <optional>
#include <span>

#include "runnel/kernels/fused/claimed_params.h"

namespace runnel::passes {

// Empty if it declines. A claim that breaks the ABI's rules is thrown as a StatusError.
std::optional<RunnelClaim> AskForClaim(const Provider& provider, const RunnelOffer& offer);

// Those that cost no more than the built-in kernel, the cheapest first. Equals keep their order.
//
// If b is constant, the costs are those of a small and a large batch, not of the offer's own. So
// all the plans of a session give one weight to one provider, and it is packed only once.
std::vector<const Provider*> RankByCost(std::span<const Provider* const> providers,
                                        const fused::Offer& offer);

}  // namespace runnel::passes
