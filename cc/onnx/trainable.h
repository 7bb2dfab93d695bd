// Chooses the weights of an ONNX model that become variables.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// Of the floating-point initializers that the nodes read, those that a pattern names or matches;
// see LoadOptions::trainable. A pattern that chooses none is an error.
StatusOr<std::vector<const StoredTensor*>> ChooseTrainable(const StoredModel& model,
                                                           std::span<const StoredNode* const> nodes,
                                                           std::span<const std::string> patterns);

}  // namespace runnel::onnx
