// Computes small values that depend only on constants while a model is imported. Exporters spell
// axes, margins and shapes with such arithmetic, and ranks follow from them.

#pragma once

#include <unordered_map>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel::onnx {

class ConstantFolder {
 public:
  // A constant in `scope` that equals the value, or else the value.
  Output Fold(const Scope& scope, const Output& value);

 private:
  struct Folded {
    // It keeps the key alive.
    Operation operation;
    // Eager. Empty if the node cannot be folded.
    std::vector<Output> results = {};
  };

  // Empty if it is not known.
  Output Evaluate(const Output& value, int depth);
  std::vector<Output> Run(const Operation& operation, int depth);

  const Scope eager_ = Scope::NewEagerScope({.threads = 1, .use_plugins = false});
  std::unordered_map<const Node*, Folded> folded_;
};

}  // namespace runnel::onnx
