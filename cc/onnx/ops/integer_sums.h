// Matmuls and convolutions of quantized values, less their zero points, with sums that lose no
// bits. What the ops on 8-bit integers do not take is multiplied in doubles.

#pragma once

#include "runnel/cc/onnx/ops/quantization.h"

namespace runnel::onnx {

struct Sums {
  // As int32, which wraps around.
  Output AsIntegers(const Scope& s) const;
  // With an int32 bias, which may be empty, as the nearest floats.
  Output AsFloats(const Scope& s, const Output& bias = {}) const;

  // int32 or double.
  Output exact;
  // The same sums in floats, if int32 ones must pass a gradient on. Otherwise empty.
  Output stand_in = {};
};

// By NumPy's rules. The zero points must not vary along the depth.
Sums SumsOfMatMul(const Scope& s, const Quantized& a, const Quantized& b);

// ONNX's Conv by the node's attributes, except that the result has its channels last. So has `x`,
// if the node says `channels_last`.
Sums SumsOfConvolution(const Scope& s, const OnnxNode& node, const Quantized& x,
                       const Quantized& w);

}  // namespace runnel::onnx
