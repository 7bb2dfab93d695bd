// Implements an op with other ops, in place of a kernel. The op must have outputs and no effects.

#pragma once

#include <string_view>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel {

using Outputs = std::vector<Output>;

// Adds ops that compute the outputs of `op` from its inputs, or gives none to leave it to a kernel.
using LoweringFunction = Outputs (*)(const Scope& scope, const Operation& op);

// Null if the op has none.
LoweringFunction FindLowering(std::string_view op);

struct LoweringRegistration {
  LoweringRegistration(std::string_view op, LoweringFunction function);
};

}  // namespace runnel

#define RUNNEL_LOWERING(op, ...)                                                       \
  [[maybe_unused]] static const ::runnel::LoweringRegistration RUNNEL_INTERNAL_UNIQUE( \
      runnel_lowering_)(op, __VA_ARGS__)
