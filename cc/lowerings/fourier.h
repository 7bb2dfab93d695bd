// What the Fourier transforms' lowerings and gradients share.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel {

// `x` with its last dimension cut, or padded with zeros, to an int32 scalar `length`.
Output WithLastSize(const Scope& s, const Output& x, const Output& length);

}  // namespace runnel
