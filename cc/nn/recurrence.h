// The loop over the steps of a recurrent layer, once it has its weights.

#pragma once

#include <vector>

#include "runnel/cc/nn/recurrent.h"

namespace runnel::nn::internal {

struct Recurrence {
  bool is_lstm;
  int64_t units;
  // The layer's input, [batch, steps, features]. Only its type and its sizes are used.
  Output x;
  // The inputs' part of the gates, without the bias: [steps, batch, gates].
  Output projected;
  Output recurrent_kernel;
  Output bias;
  // Empty, or bool [steps, batch].
  Output mask;
  std::vector<Output> states;
};

// The sequence is [steps, batch, units]. At a masked step, it has the state that is carried on.
RecurrentResult Recur(const Scope& s, const Recurrence& recurrence);

}  // namespace runnel::nn::internal
