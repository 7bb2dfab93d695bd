// Linear quantization: a real number is (value - zero point) * scale.
//
// Gradients pass straight through the rounding, and are 0 where it saturates. Integers carry none,
// so each tensor that is rounded here keeps a floating-point twin. An op on 8-bit integers is also
// spelt in floats, on the twins, and only gradients go that way.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

struct Quantization {
  ElementType type;
  // These broadcast against the values. Either may be empty: for no scale, or a zero point of 0.
  // The scale is float, and the zero point has the values' type.
  Output scale = {};
  Output zero_point = {};

  // With `reshape` applied to the scale and to the zero point.
  template <typename Reshape>
  Quantization Map(const Reshape& reshape) const {
    return {type, scale.empty() ? scale : reshape(scale),
            zero_point.empty() ? zero_point : reshape(zero_point)};
  }
};

struct Quantized {
  Output values;
  Quantization by;

  // As the ops on 8-bit integers take it, which is never empty.
  Output ZeroPoint(const Scope& s) const;
};

// Whether it is int8 or uint8.
inline bool IsByte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUInt8; }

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

// `value`, whose gradient goes to `stand_in` unchanged. That is computed only if the gradient needs
// it. Integers get a twin.
Output WithGradientOf(const Scope& s, const Output& value, const Output& stand_in);
// Whether they are integers that were rounded here, so that a gradient may come to them.
bool CarriesGradient(const Output& x);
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
// The same for floats that are yet to be divided.
Output Quantize(const Scope& s, const OnnxNode& node, const Output& x, const Quantization& to);

// As uint8, with the scale and the zero point that cover the tensor's range and 0.
Quantized QuantizeDynamically(const Scope& s, const Output& x);

}  // namespace runnel::onnx
