// The int64 variable "global_step", which counts a model's training steps.

#pragma once

#include <optional>

#include "runnel/cc/variables/variable.h"

namespace runnel::training {

Variable GetOrCreateGlobalStep(const Scope& scope, Location location = Location::current());

std::optional<Variable> FindGlobalStep(const Scope& scope);

}  // namespace runnel::training
