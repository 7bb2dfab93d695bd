// Layer normalization and its uncentred form, RMS normalization. Either fuses into one step.

#pragma once

#include "runnel/cc/onnx/node.h"

namespace runnel::onnx {

struct LayerNormOptions {
  // The first of the axes that it runs over.
  int64_t axis = -1;
  float epsilon = 0;
  bool subtracts_mean = true;
};

// Half and bfloat16 inputs give float results.
struct LayerNormResults {
  Output y;
  // These keep the rank.
  Output mean;
  Output inverse_deviation;
};

// The bias may be empty.
LayerNormResults LayerNorm(const Scope& s, const Output& x, const Output& scale, const Output& bias,
                           const LayerNormOptions& options);

}  // namespace runnel::onnx
