// Gives values a gradient that the caller writes, in place of that of the ops that computed them.

#pragma once

#include <functional>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel {

// Given the gradient of each result, none of them empty, gives that of each source, or an empty
// Output for none. It may be called after WithGradient returns, so it must capture by value.
using Backward = std::function<std::vector<Output>(const Scope&, const std::vector<Output>& dy)>;

// `results`, unchanged. Their gradients go through `backward` to `sources`, which are Outputs or
// Variables, and not through the ops that computed them. An exported model keeps the
// gradient for Runnel. TensorFlow runs it, and refuses to differentiate it.
std::vector<Output> WithGradient(const Scope& scope, const std::vector<Output>& results,
                                 const InputList& sources, const Backward& backward,
                                 Location location = Location::current());

}  // namespace runnel
