#pragma once

#include "runnel/cc/scope.h"

namespace runnel {

// Sums `gradient` over the axes along which `operand` was broadcast to it.
Output Unbroadcast(const Scope& s, const Output& gradient, const Output& operand);

}  // namespace runnel
