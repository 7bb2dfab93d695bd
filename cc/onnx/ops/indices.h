// Indices and axes, which may be negative and may be computed in the run.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

// An input of one element as an int64 scalar, which is a constant if the input is.
Output IntegerInput(const Scope& s, const OnnxNode& node, int index);
// An input as an int64 vector.
Output VectorInput(const Scope& s, const OnnxNode& node, int index);

// The indices as int64, with `size` added to the negative ones. One that is out of range stays so.
Output FromStart(const Scope& s, const Output& indices, const Output& size);
// The same for the node's input, with no op for a constant that has none.
Output IndexInput(const Scope& s, const OnnxNode& node, int index, const Output& size);

// Each in [0, rank). None may repeat.
Integers DistinctAxes(Integers axes, int rank);
// The vector `defaults`, which has an entry for each axis, with `values` at `axes`.
Output AtAxes(const Scope& s, const Output& defaults, const Output& axes, const Output& values);

// 0 to `size` - 1, followed by `inner_axes` dimensions of size 1.
Output Positions(const Scope& s, const Output& size, int inner_axes = 0);

}  // namespace runnel::onnx
