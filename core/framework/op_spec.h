// Parses the little language of OpBuilder's Input, Output and Attr, which is TensorFlow's.

#pragma once

#include <string_view>

#include "runnel/core/framework/op_def.h"

namespace runnel {

// A type that names an attribute is left in `type_attr`, whatever that attribute turns out to be.
StatusOr<ArgDef> ParseArgSpec(std::string_view spec);

StatusOr<AttrDef> ParseAttrSpec(std::string_view spec);

// Letters, digits and underscores, not starting with a digit.
bool IsIdentifier(std::string_view text);

}  // namespace runnel
