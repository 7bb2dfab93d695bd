// The elementwise part of an LSTM's step, for one example, in one pass.
//
// `gates` has 4 * `units` floats, in the order input, forget, candidate, output. The other rows
// have `units`.

#pragma once

#include <cstdint>

namespace runnel::nn::kernels {

// Replaces `gates` with their activations, and writes the next states.
void LstmCell(int64_t units, float* gates, const float* cell, float* next_hidden, float* next_cell);

// `gates` are the activations that LstmCell left. The next hidden state's gradient is the sum of
// `d_output` and `d_hidden`. It takes `d_cell` from the next cell back to `cell`, and writes the
// gradient of the gates before their activations.
void LstmCellGrad(int64_t units, const float* gates, const float* cell, const float* d_output,
                  const float* d_hidden, float* d_cell, float* d_gates);

}  // namespace runnel::nn::kernels
