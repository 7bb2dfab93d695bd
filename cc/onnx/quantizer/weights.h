// The arithmetic on a layer's weights: how to share the range with its input, and how to round.

#pragma once

#include <span>
#include <vector>

#include "runnel/cc/onnx/quantizer/network.h"

namespace runnel::onnx::quantizer {

// What to divide each input channel of these layers by, and to multiply their weights by. That
// moves the input's outliers into the weights, as SmoothQuant does. It is the choice with the least
// expected noise of both roundings, or empty if that is over `most_noise` times the present one.
std::vector<float> ChooseSmoothing(std::span<Layer* const> layers, double most_noise);

// Symmetric, with a scale for each output. The bias makes up for the mean error of the rounding.
// `input_scale` is that of a static layer, whose bias is added to the integer sums.
RoundedWeights RoundWeights(const Layer& layer, float input_scale);

}  // namespace runnel::onnx::quantizer
