// How names, types, values and comments are spelt in generated C++.

#pragma once

#include <string>
#include <string_view>

#include "runnel/core/framework/attrs.h"

namespace runnel::generator {

// In snake case, and neither a keyword nor a name that wrappers use themselves.
std::string VariableName(std::string_view name);

std::string_view MemberType(AttrKind kind);
std::string ParameterType(AttrKind kind);

// An expression for the default value of an attribute.
std::string Expression(const AttrValue& value);

// Lines that begin with "//" and fit the page, each ending with a newline.
std::string Comment(std::string_view text);

}  // namespace runnel::generator
