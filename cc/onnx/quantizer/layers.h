// Finds a model's layers, and which of them gain from int8.

#pragma once

#include <vector>

#include "runnel/cc/onnx/quantizer/network.h"
#include "runnel/cc/onnx/quantizer/quantize.h"

namespace runnel::onnx::quantizer {

// Applies the rewrites, and lists the layers. The model must be one that Runnel loads.
Network NetworkOf(StoredModel model, const models::QuantizeOptions& options);

// Those that have no reason to stay in float.
std::vector<Layer*> Int8LayersOf(Network& network);

}  // namespace runnel::onnx::quantizer
