#pragma once

#include "runnel/cc/onnx/node.h"

namespace runnel::onnx {

// ONNX's AveragePool by the node's attributes, of a floating-point tensor that has its channels
// first.
Output AveragePool(const Scope& s, const OnnxNode& node, const Output& x);

}  // namespace runnel::onnx
