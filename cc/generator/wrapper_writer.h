// Writes the C++ wrappers of ops.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runnel/core/framework/op_def.h"

namespace runnel::generator {

struct WrapperFiles {
  std::string header;
  std::string source;
};

// A wrapper's parameters are the op's inputs, then the attributes that have no default and do not
// follow from the inputs, then a struct of those that have one. The source includes `header_name`.
WrapperFiles WriteWrappers(std::span<const OpDef* const> ops, std::string_view header_name);

}  // namespace runnel::generator
