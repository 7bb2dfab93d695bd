#pragma once

#include <functional>
#include <vector>

#include "runnel/cc/scope.h"

namespace runnel::ops {

// Each is called once, to add its ops to the Scope that it is given.
using LoopCondition = std::function<Output(const Scope&, const std::vector<Output>& values)>;
using LoopBody =
    std::function<std::vector<Output>(const Scope&, const std::vector<Output>& values)>;

// Starts with `initial`, replaces the values with `body` of them for as long as `condition` of them
// is true, and returns the last. A value keeps its dtype, but may change its shape.
//
// Both functions may use Outputs and Variables from outside. Every write to a variable that they
// create happens in each iteration, whether or not a value depends on it.
std::vector<Output> While(const Scope& scope, const InputList& initial,
                          const LoopCondition& condition, const LoopBody& body,
                          Location location = Location::current());

}  // namespace runnel::ops
