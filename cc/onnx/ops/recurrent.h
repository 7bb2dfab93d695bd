// LSTM, for ops that differ from it only in how they multiply by their weights.

#pragma once

#include <functional>

#include "runnel/cc/onnx/node.h"

namespace runnel::onnx {

// From [rows, inputs] to [rows, 4 * hidden]. It may be called inside a loop.
using Multiplier = std::function<Output(const Scope&, const Output& rows)>;
// Gives that of one direction, outside the loop.
using GateWeights = std::function<Multiplier(int64_t direction)>;

struct RecurrentSizes {
  // Without the attribute, the hidden size is that of the axis `hidden_axis` of input 2.
  RecurrentSizes(const OnnxNode& node, int hidden_axis);

  int64_t directions;
  int64_t hidden;
};

// By the node's attributes and its inputs, except 1 and 2, for which `w` and `r` stand.
Outputs Lstm(const Scope& s, const OnnxNode& node, const RecurrentSizes& sizes,
             const GateWeights& w, const GateWeights& r);

}  // namespace runnel::onnx
