// Evens out the channels of the layers' inputs, which share one scale.

#pragma once

#include "runnel/cc/onnx/quantizer/network.h"
#include "runnel/core/base/thread_pool.h"

namespace runnel::onnx::quantizer {

// The layers must have their statistics. A matmul gets a multiplication before it. Between
// convolutions it costs nothing: those that give a channel divide it, and those that read it
// multiply it again.
void Smooth(Network& network, ThreadShare& threads);

}  // namespace runnel::onnx::quantizer
