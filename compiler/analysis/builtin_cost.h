// What the built-in kernels bid against the providers.

#pragma once

#include "runnel/plugins/api/plugin.h"

namespace runnel::passes {

// In cycles of one core, from a table for the instruction set in use. The plain kernels of
// convolutions that are not fused are slower.
double BuiltinCost(const RunnelOffer& offer, bool is_fused);

}  // namespace runnel::passes
