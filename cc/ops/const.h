// The wrapper of the Const op, which takes a Literal and so is not generated.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::ops {

// A tensor that is fixed when the graph is built, of `dtype` if that is given. Other wrappers make
// their own constants of literals.
inline Output Const(const Scope& scope, const Literal& value, DType dtype = DType::kInvalid,
                    Location location = Location::current()) {
  return scope.AsOutput(value, dtype, location);
}

}  // namespace runnel::ops
