// The ops that the process knows. Thread-safe, and definitions are never removed.

#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runnel/core/framework/op_def.h"

namespace runnel {

// A faulty or repeated definition makes every later lookup of that name an error.
void RegisterOp(std::string_view name, StatusOr<std::unique_ptr<OpDef>> def);

// NOT_FOUND if there is no such op.
StatusOr<const OpDef*> FindOp(std::string_view name);

// In order of name, or the error of the first faulty one.
StatusOr<std::vector<const OpDef*>> AllOps();

}  // namespace runnel
