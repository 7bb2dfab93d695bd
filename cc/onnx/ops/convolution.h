#pragma once

#include "runnel/cc/onnx/ops/sliding.h"

namespace runnel::onnx {

// ONNX's Conv by the node's attributes, on floating-point tensors that have their channels first.
// The bias may be empty.
Output Convolve(const Scope& s, const OnnxNode& node, const Output& x, const Output& w,
                const Output& bias);

// The convolution of a tensor that has its channels last, by a filter of the shape
// [spatial..., in / groups, out].
Output ConvolveChannelsLast(const Scope& s, const Sliding& sliding, const Output& x,
                            const Output& filter);

// The node's `group`. Checks its `kernel_shape` against the weights too.
int64_t GroupsOf(const OnnxNode& node, const Output& w);

// Requires that many channels, if the number is known. Runnel's ops infer the groups from the
// channels, so a wrong number would otherwise go unnoticed.
Output WithChannels(const Scope& s, const Output& x, int spatial_rank, int64_t channels);

// [a, b, spatial...] as [spatial..., b, a].
Output AsFilter(const Scope& s, const Output& w);

}  // namespace runnel::onnx
