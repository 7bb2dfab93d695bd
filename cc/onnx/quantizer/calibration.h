// Runs the float model on the sample requests, and rounds its layers by what it sees.

#pragma once

#include "runnel/cc/onnx/quantizer/network.h"
#include "runnel/cc/onnx/quantizer/quantize.h"

namespace runnel::onnx::quantizer {

// Fills in the network's ranges, and the smoothing and the rounded weights of its int8 layers. A
// layer whose input was always zero or empty stays in float.
void Calibrate(Network& network, const models::RequestSource& requests,
               const SessionOptions& options);

}  // namespace runnel::onnx::quantizer
