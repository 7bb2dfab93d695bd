// The gradient of an embedding holds only some of its rows, and its Output does not say which. So
// the sum of two from different batches would be wrong, though the shapes may fit. Each thread
// remembers the rows of those that it has taken, follows them through arithmetic, and refuses that.

#pragma once

#include <source_location>
#include <span>
#include <string>
#include <string_view>

#include "runnel/core/base/function_ref.h"

namespace runnel {

class Input;
class Operation;
class Output;

namespace internal {

struct ScopeState;

// Says that `values` are those rows of the gradient of the variable with that name.
void MarkRowGradient(const Output& values, const Output& rows, const std::string& variable);

// Whether an op of this type has to go through the next function.
bool MayMixRows(std::string_view type);

// Has `add` add the op, after a check that its operands have the same rows. In a graph, the run
// makes that check.
Operation AddKeepingRows(const ScopeState& scope, std::span<const std::span<const Input>> arguments,
                         std::source_location location,
                         FunctionRef<Operation(const ScopeState&)> add);

}  // namespace internal
}  // namespace runnel
