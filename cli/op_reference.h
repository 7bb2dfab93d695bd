
#pragma once

#include <span>
#include <string>

#include "runnel/core/framework/op_def.h"

namespace runnel::cli {

// The page docs/ops.md: a table of the ops for each family.
std::string OpReference(std::span<const OpDef* const> ops);

}  // namespace runnel::cli
