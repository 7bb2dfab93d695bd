// Loops, branches and calls, whose bodies are C++ functions that add ops.

#pragma once

#include <functional>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel::ops {

// Each is called once, to add its ops to the Scope that it is given. Under an eager Scope, all of
// these are plain C++ control flow, and call the functions as often as they are to run.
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

// Called once, to add its ops to the Scope that it is given. It may use Outputs and Variables from
// outside, and every write that it creates happens whenever it runs.
using Branch = std::function<std::vector<Output>(const Scope&)>;

// The results of one of two branches, which must agree in number and dtype. Only that one runs.
// After an error, as many failed values come back as the first branch gave.
std::vector<Output> If(const Scope& scope, const Input& condition, const Branch& if_true,
                       const Branch& if_false, Location location = Location::current());

// The same for the branch that an int32 picks, or the last if it is out of range.
std::vector<Output> Case(const Scope& scope, const Input& index,
                         const std::vector<Branch>& branches,
                         Location location = Location::current());

// The results of `function`, as one node. Running any of them runs all its writes.
std::vector<Output> Call(const Scope& scope, const Branch& function,
                         Location location = Location::current());

}  // namespace runnel::ops
