#include "runnel/cc/nn/dense.h"

#include "runnel/cc/nn/checks.h"
#include "runnel/cc/ops/resource_variable_ops.h"

namespace runnel::nn {

using internal::Weights;

Dense::Dense(const Scope& scope, const DenseOptions& options)
    : Layer(scope, "dense",
            [options](const Scope& s, const Output& input, const Mode&, Weights& weights) {
              const Output x = internal::Checked(
                  s, "Dense", "input", input,
                  {.layout = "[batch, ..., features]", .min_rank = 2, .inputs = options.inputs});
              const Output y = Project(s, weights, "", x, internal::InputSize(x, options.inputs),
                                       options.units, options.initializer);
              return internal::Activate(
                  s, options.activation,
                  options.use_bias ? AddBias(s, weights, "", y, options.units) : y);
            }) {}

Embedding::Embedding(const Scope& scope, const EmbeddingOptions& options)
    : Layer(scope, "embedding",
            [options](const Scope& s, const Output& input, const Mode&, Weights& weights) {
              const Output ids = internal::Checked(s, "Embedding", "input", input,
                                                   {.elements = internal::Elements::kIndices});
              const Variable table =
                  weights.Get(s, "embeddings", s.AsOutput(0, options.dtype),
                              {options.vocabulary, options.units}, options.initializer);
              return ops::ResourceGather(s, table, ids, options.dtype);
            }) {}

Dropout::Dropout(const Scope& scope, const DropoutOptions& options)
    : Layer(scope, "dropout",
            [options](const Scope& s, const Output& x, const Mode& mode, Weights& weights) {
              return Drop(s, weights,
                          mode.training ? internal::Checked(s, "Dropout", "input", x, {}) : x,
                          options.rate, mode);
            }) {}

}  // namespace runnel::nn
