// Works out the attributes that follow from an op's inputs.

#pragma once

#include <span>

#include "runnel/cc/graph/input.h"
#include "runnel/core/framework/op_def.h"

namespace runnel::internal {

// One list for each of the op's inputs.
using Arguments = std::span<const std::span<const Input>>;

// Adds list lengths and types to `attrs`, and then checks and completes them. A type comes from
// the first input that has one of its own, and only failing that from literals.
StatusOr<Attrs> BindAttrs(const OpDef& op, Arguments arguments, Attrs attrs);

}  // namespace runnel::internal
