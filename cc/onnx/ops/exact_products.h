// Matmuls and convolutions of quantized values, less their zero points, with sums that lose no
// bits. The results are floats where those are sure to hold them, and otherwise doubles.

#pragma once

#include "runnel/cc/onnx/ops/quantization.h"

namespace runnel::onnx {

// By NumPy's rules. The zero points must not vary along the depth.
Output ExactMatMul(const Scope& s, const Quantized& a, const Quantized& b);

// ONNX's Conv by the node's attributes, except that the result has its channels last.
Output ExactConvolution(const Scope& s, const OnnxNode& node, const Quantized& x,
                        const Quantized& w);

// Such sums, plus int32 ones that may be empty, as the nearest floats.
Output SumsAsFloats(const Scope& s, const Output& sums, const Output& bias = {});

}  // namespace runnel::onnx
