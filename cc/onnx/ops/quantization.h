// Linear quantization: a real number is (value - zero point) * scale.
//
// Gradients pass straight through the rounding, and are 0 where it saturates. Integers carry none,
// so each tensor that is rounded here keeps a floating-point twin, which its readers take instead.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

struct Quantization {
  ElementType type;
  // Floats that broadcast against the values. Either may be empty: for no scale, or a zero point 0.
  Output scale = {};
  Output zero_point = {};
  // A bound on |value - zero point|. It is infinite unless the values are integers.
  double reach = 0;

  // With `reshape` applied to the scale and to the zero point.
  template <typename Reshape>
  Quantization Map(const Reshape& reshape) const {
    return {type, scale.empty() ? scale : reshape(scale),
            zero_point.empty() ? zero_point : reshape(zero_point), reach};
  }
};

struct Quantized {
  Output values;
  Quantization by;
};

inline constexpr int kNoScale = -1;

// From the node's inputs of these indices, in the shapes that they have. The zero point is
// optional.
Quantization QuantizationOf(const Scope& s, const OnnxNode& node, ElementType type, int scale,
                            int zero_point);
// The same as scalars, with the zero point after the scale.
Quantization PerTensor(const Scope& s, const OnnxNode& node, ElementType type, int scale);
// The input `values`, which its scale and its zero point follow.
Quantized PerTensorInput(const Scope& s, const OnnxNode& node, int values);

// A scalar, or a vector that runs along an axis of `x`, shaped to broadcast against `x`.
Output AlongAxis(const Scope& s, const Output& parameter, const Output& x, int64_t axis);
// A parameter for each block along an axis of `x`, repeated for each element. The last block may be
// short.
Output AlongBlocks(const Scope& s, const Output& parameter, const Output& x, int64_t axis,
                   int64_t block_size);

// Whole floating-point numbers as integers, with their twin.
Output WholeToIntegers(const Scope& s, const Output& whole, DType dtype);
// A cast to a floating-point type, which takes the twin of `x` if there is one. If other ops have
// handled the integers since their rounding, a gradient through it is an error.
Output CastToFloating(const Scope& s, const Output& x, DType dtype);

// value - zero point, and that times the scale, as floats.
Output Centre(const Scope& s, const Quantized& x);
Output Dequantize(const Scope& s, const Quantized& x);

// The node's output 0, for numbers that are already divided by the scale: rounded half to even,
// shifted and saturated.
Output RoundSteps(const Scope& s, const OnnxNode& node, const Output& steps,
                  const Quantization& to);
inline Output Quantize(const Scope& s, const OnnxNode& node, const Output& x,
                       const Quantization& to) {
  return RoundSteps(s, node, x / to.scale, to);
}

// As uint8, with the scale and the zero point that cover the tensor's range and 0.
Quantized QuantizeDynamically(const Scope& s, const Output& x);

}  // namespace runnel::onnx
