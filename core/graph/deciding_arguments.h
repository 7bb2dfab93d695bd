// Finds the arguments whose values decide shapes, as n does in Reshape(x, Pack(n, -1)).

#pragma once

#include "runnel/core/graph/graph.h"

namespace runnel {

// The most elements that such an argument is taken to have: two for each axis of a padding.
inline constexpr int64_t kMostDecidingElements = 12;

// Their indices, in order. A shape function asks for a value that comes from them, and otherwise
// only from constants and shapes.
std::vector<int> FindDecidingArguments(const FunctionBody& function);

}  // namespace runnel
