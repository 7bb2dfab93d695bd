// Rounding to the types that Runnel holds in wider ones: see ElementTraits::is_emulated.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

// What Cast to the emulated type `to` gives, in the dtype that holds it, by the node's `saturate`
// and `round_mode`. `x` holds numbers or bools. Integers keep their low bits.
Output RoundToEmulated(const Scope& s, const Output& x, const OnnxNode& node, ElementType to);

}  // namespace runnel::onnx
