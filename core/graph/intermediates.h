// The gradient of a call, a branch or a loop needs values from inside it, but a node never changes.
// Running it again would repeat its effects and draw other random numbers. So the gradient asks for
// each value with an _Intermediate node, and a pass gives the call the outputs that a run asks for.

#pragma once

#include <optional>

#include "runnel/core/graph/graph.h"

namespace runnel {

// The functions of a call, an If or a Case, in order, or the body of a loop.
std::vector<FunctionPtr> BranchesOf(const Node& call);

inline bool IsLoop(const Node& call) { return call.Is(OpRole::kLoop); }

// Adds a node to the graph of `call` for a value inside one of its BranchesOf. For a loop, that is
// a list with an item from each iteration; with no `value`, the items are arbitrary.
StatusOr<Endpoint> AddIntermediate(const Node& call, int branch, std::optional<Endpoint> value);

// What such a node asks for.
struct Intermediate {
  const Node* call;
  int branch;
  std::optional<Endpoint> value;
};
Intermediate IntermediateOf(const Node& node);

// Replaces every _Intermediate node, in nested functions too.
StatusOr<FunctionBody> ExposeIntermediates(FunctionBody function);

}  // namespace runnel
