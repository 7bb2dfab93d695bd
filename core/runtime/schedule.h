// Chooses the order in which a function's nodes run.

#pragma once

#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// The order of creation, except that a write to a resource is put off until the values read from
// it have had their last use, so that it can be done in place. Effects on one resource, and
// effects on the outside, keep their order.
std::vector<const Node*> Schedule(const Graph& graph);

}  // namespace runnel
