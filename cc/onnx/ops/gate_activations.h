// The activations of RNN, GRU and LSTM.

#pragma once

#include "runnel/cc/onnx/node.h"

namespace runnel::onnx {

struct GateActivation {
  Output operator()(const Scope& s, const Output& x) const { return apply(s, x, alpha, beta); }

  Output (*apply)(const Scope&, const Output& x, float alpha, float beta);
  float alpha = 0;
  float beta = 0;
};

// By the node's attributes: for each direction in turn, as many as there are `defaults`.
std::vector<GateActivation> GateActivationsOf(const OnnxNode& node,
                                              const std::vector<std::string>& defaults,
                                              int64_t directions);

}  // namespace runnel::onnx
