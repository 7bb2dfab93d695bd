// Chooses the order in which a function's nodes run.

#pragma once

#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// The order of creation, except that a write to a resource is put off until the values read from
// it have had their last use, so that it can be done in place. Effects on one resource, and
// effects on the outside, keep their order.
//
//   w = Read(v); AssignSub(v, g); y = MatMul(x, w)
//
// runs the MatMul before the AssignSub, which would otherwise have to copy v, since w shares it.
std::vector<const Node*> Schedule(const Graph& graph);

}  // namespace runnel
