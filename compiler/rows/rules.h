// For each kind of op, when it keeps the rows of a batch apart.

#pragma once

#include <optional>
#include <span>

#include "runnel/core/graph/graph.h"

namespace runnel::passes {

// How a value depends on the batch.
struct BatchUse {
  enum Kind {
    // Not at all.
    kShared,
    // On its size alone, and with a shape that does not.
    kSized,
    // The element at position i of `axis` belongs to the row i / inner % rows.
    kRows,
    kMixed,
  };

  Kind kind = kShared;
  int axis = 0;
  int64_t inner = 1;
  // For kSized and kMixed, where that began.
  const Node* origin = nullptr;
};

// One node with static shapes, for one row and for many.
struct NodePair {
  const Node& one;
  const Node& many;
  int64_t rows;
  std::span<const BatchUse> inputs;
};

// The only axis whose size differs, if it differs by that factor.
std::optional<int> GrowingAxis(const Shape& one, const Shape& many, int64_t factor);

// If the node keeps rows apart, the `inner` of its outputs. Each of those must have a growing axis.
std::optional<int64_t> InnerOfOutputs(const NodePair& node);

}  // namespace runnel::passes
