// The plain layers. Their weights, formulas and defaults are Keras's, as are those of the others.

#pragma once

#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/nn/layer.h"

namespace runnel::nn {

struct DenseOptions {
  int64_t inputs = 0;
  int64_t units = 0;
  Activation activation = {};
  bool use_bias = true;
  Initializer initializer = GlorotUniform();
};

// activation(x * kernel + bias), along the last dimension of an input that has at least two.
class Dense : public Layer {
 public:
  Dense(const Scope& scope, const DenseOptions& options);
};

struct EmbeddingOptions {
  int64_t vocabulary = 0;
  int64_t units = 0;
  DType dtype = DType::kFloat;
  Initializer initializer = RandomUniform(-0.05, 0.05);
};

// A row of a table for each integer. A training step costs by the rows that it uses.
class Embedding : public Layer {
 public:
  Embedding(const Scope& scope, const EmbeddingOptions& options);
};

struct DropoutOptions {
  double rate = 0.5;
};

// In training, zeroes that share of the elements and scales up the rest. A variable counts its
// draws, so a restored run goes on with the same ones.
class Dropout : public Layer {
 public:
  Dropout(const Scope& scope, const DropoutOptions& options);
};

}  // namespace runnel::nn
