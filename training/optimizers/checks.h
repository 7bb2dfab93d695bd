// Checks of what users give to optimizers, and to the others that take gradients or settings.

#pragma once

#include <string>
#include <string_view>

#include "runnel/cc/gradients/gradients.h"

namespace runnel::training {

// Also refuses NaN and infinity.
Status CheckNotNegative(std::string_view what, double value);

// The next three also give a new error to the Scope.

// Whether the gradient fits its variable.
Status CheckGradient(const Scope& scope, const GradientAndVariable& step);

// A number or a scalar of any numeric type, as a double.
Output AsScalar(const Scope& scope, const Input& value, std::string_view what);

// An op that fails with the message unless the bool scalar is true. Eagerly, it has run.
Operation Require(const Scope& scope, const Output& condition, const std::string& message);

}  // namespace runnel::training
