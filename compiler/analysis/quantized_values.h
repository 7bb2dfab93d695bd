// Floats that are known to be 8-bit integers, dequantized, and how that carries through the ops
// which only move or pick elements:
//
//   Transpose(_Dequantize(q, scale, zero))   is   _Dequantize(Transpose(q), scale, zero)

#pragma once

#include <optional>

#include "runnel/compiler/builder.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {

inline bool IsIntegerProduct(const Node& node) {
  return node.Is(OpRole::kIntegerMatMul) || node.Is(OpRole::kIntegerConvolution);
}

// Whether a node of the role kQuantize or kDequantize has one scale and one zero point.
bool IsPerTensor(const Node& node);

// Whether the two are one value of one element, or equal constants.
bool IsSameScalar(Endpoint a, Endpoint b);

// False for a constant at which 255 steps could overflow or be flushed to 0, or that is negative.
bool MayBeOrdinary(Endpoint scale);

// Whether a pure and static node pads with zeros, under whichever op.
bool PadsWithZeros(const Node& node);
// Adds such a node's padding to bytes.
Endpoint PadBytes(const Builder& builder, Endpoint bytes, Endpoint margins, Endpoint zero_point);

struct QuantizedValue {
  // That of a pure and static node of the role kDequantize. None if its scales and zero points vary
  // along several axes.
  static std::optional<QuantizedValue> Of(const Node& dequantize);

  // That of the value which a matmul reads as its b, if its scales go with the columns.
  static std::optional<QuantizedValue> ByColumns(Endpoint b, const fused::Contraction& matmul);

  // Whether quantizing it with these gives its bytes back.
  bool IsQuantizedBy(Endpoint other_scale, Endpoint other_zero_point) const;
  // Adds the node that gives the floats.
  Endpoint Dequantize(const Builder& builder) const;

  // They have the shape of the floats.
  Endpoint bytes;
  // Of any shape, with one element, or one for each position along the axis.
  Endpoint scale;
  Endpoint zero_point;
  // -1 if both have one element.
  int axis = -1;
};

// The input that a pure and static node takes its elements from, or -1 if it is no op that can run
// on bytes. A concat has more after it.
int MovedInput(const Node& node);

// Adds the op of such a node for the bytes of that input, and gives its outputs. Empty if they
// would have no scales along one axis.
std::vector<QuantizedValue> MoveBytes(const Builder& builder, const Node& node,
                                      const QuantizedValue& input);

// For a gather along the axis of its input's scales, adds that of the scales too, and then gives
// the floats.
std::optional<Endpoint> GatherWithScales(const Builder& builder, const Node& node,
                                         const QuantizedValue& input);

}  // namespace runnel::passes
