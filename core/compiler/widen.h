// Has narrow types computed in wider ones, so that kernels are compiled for few. Half and bfloat16
// become float, the 8- and 16-bit integers become int32, and uint32 becomes int64.

#pragma once

#include "runnel/core/graph/graph.h"

namespace runnel {

// Whether the op has the trait kWidened, and the node a type that it applies to.
bool IsNarrow(const Node& node);

// Adds a wider copy of `node`, which is in `graph`, with casts around it, and returns the outputs.
// The copy keeps what T was in the attribute kNarrowTypeAttr.
StatusOr<std::vector<Endpoint>> Widen(Graph& graph, const Node& node);

}  // namespace runnel
