// Floats that are known to be 8-bit integers, dequantized, and how that carries through the ops
// which only move or pick elements:
//
//   Transpose(_Dequantize(q, scale, zero))   is   _Dequantize(Transpose(q), scale, zero)

#pragma once

#include <optional>

#include "runnel/compiler/builder.h"

namespace runnel::passes {

// Whether a node of the role kQuantize or kDequantize has one scale and one zero point.
bool IsPerTensor(const Node& node);

// Whether the two are one value of one element, or equal constants.
bool IsSameScalar(Endpoint a, Endpoint b);

struct QuantizedValue {
  // That of a pure and static node of the role kDequantize. None if its scales and zero points vary
  // along several axes.
  static std::optional<QuantizedValue> Of(const Node& dequantize);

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
