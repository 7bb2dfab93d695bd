// Layers that step through [batch, steps, features], of any length.
//
// They heed the Mode's mask, as in Keras: a masked step leaves the states as they are, and repeats
// the last output, or gives zeros if there is none yet.

#pragma once

#include <concepts>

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
  // does. `mask` is as in a Mode.
  RecurrentResult Run(const Scope& scope, const Input& x, const std::vector<Output>& states = {},
                      const Output& mask = {}, Location location = Location::current()) const;

 protected:
  Recurrent(const Scope& scope, const RecurrentOptions& options, bool is_lstm,
            bool is_bidirectional = false);

 private:
  RecurrentOptions options_;
  bool is_lstm_;
  bool is_bidirectional_;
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

// Two layers of a Kind, of which the second reads from the end. Their outputs stand side by side,
// so there are 2 * `units`, and a masked step of the sequence is zeros. The states are those of the
// first, and then those of the second.
template <typename Kind>
  requires std::same_as<Kind, LSTM> || std::same_as<Kind, GRU>
class Bidirectional : public Recurrent {
 public:
  Bidirectional(const Scope& scope, const RecurrentOptions& options)
      : Recurrent(scope, options, std::same_as<Kind, LSTM>, /*is_bidirectional=*/true) {}
};

}  // namespace runnel::nn
