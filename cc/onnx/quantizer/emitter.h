// Writes a network's layers as ONNX's integer ops.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "runnel/cc/onnx/quantizer/network.h"

namespace runnel::onnx::quantizer {

// The model with these of its layers in int8.
StoredModel Int8Model(const Network& network, std::span<Layer* const> layers);

// The float model, in which the source of each of these layers can be fetched.
StoredModel ModelWithSources(const Network& network, std::span<Layer* const> layers);

// The float model, with an int8 twin beside each of these layers. It has two outputs for each: the
// sum of the squared differences, and the sum of the squared results.
StoredModel ModelWithTwins(const Network& network, std::span<Layer* const> layers);

}  // namespace runnel::onnx::quantizer
