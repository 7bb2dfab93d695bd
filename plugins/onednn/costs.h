// Chooses how an offer would run, and says what that costs. It only does arithmetic.

#pragma once

#include <optional>

#include "runnel/plugins/onednn/formats.h"

namespace runnel::onednn {

enum class Method { kTiledMatMul, kAttention, kDirectConvolution };

struct Choice {
  Method method;
  Arithmetic arithmetic;
  // In cycles, as RunnelClaim has them.
  double cost;
  double preparation_cost;
};

// For a constant b, the method and the arithmetic depend on neither the rows nor the batch, so a
// weight has one packed form.
std::optional<Choice> Choose(const RunnelOffer& offer);

}  // namespace runnel::onednn
