#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::onnx {

// A branch or a loop's body is planned by itself, and packs only the weights that it can trace to
// constants of its own. So if the value is a constant, or a few ops compute it from such, this adds
// them again in `inside`. Any other value comes back as it is.
Output Rematerialize(const Scope& inside, const Output& value);

}  // namespace runnel::onnx
