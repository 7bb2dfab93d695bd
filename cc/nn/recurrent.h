// Layers that step through [batch, steps, features], of any length.

#pragma once

#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/nn/layer.h"

namespace runnel::nn {

struct RecurrentOptions {
  int64_t inputs = 0;
  int64_t units = 0;
  // Whether a call gives the output of every step, [batch, steps, units], or only that of the last.
  bool return_sequences = false;
  Initializer initializer = GlorotUniform();
  Initializer recurrent_initializer = Orthogonal();
};

struct RecurrentResult {
  Output sequence;
  // Each is [batch, units]. The first is the last output, and an LSTM's second is its cell.
  std::vector<Output> states;
};

class Recurrent : public Layer {
 public:
  // Goes on from the `states` of an earlier result. With none, it starts from zeros, as a call
  // does.
  RecurrentResult Run(const Scope& scope, const Input& x, const std::vector<Output>& states = {},
                      Location location = Location::current()) const;

 private:
  friend class LSTM;
  friend class GRU;
  Recurrent(const Scope& scope, const RecurrentOptions& options, bool is_lstm);

  RecurrentOptions options_;
  bool is_lstm_;
};

// The gates are in the order input, forget, cell, output. The forget gate's bias starts at 1.
class LSTM : public Recurrent {
 public:
  LSTM(const Scope& scope, const RecurrentOptions& options)
      : Recurrent(scope, options, /*is_lstm=*/true) {}
};

// The gates are in the order update, reset, candidate. The reset comes after the recurrent matmul.
class GRU : public Recurrent {
 public:
  GRU(const Scope& scope, const RecurrentOptions& options)
      : Recurrent(scope, options, /*is_lstm=*/false) {}
};

}  // namespace runnel::nn
