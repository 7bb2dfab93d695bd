// Functions as bytes, for a server. This is no format to store.

#pragma once

#include <string>
#include <string_view>

#include "runnel/core/graph/graph.h"

namespace runnel {

StatusOr<std::string> EncodeProgram(const FunctionBody& function);

// The bytes may be anything. It has the limits of a model's file.
StatusOr<FunctionBody> DecodeProgram(std::string_view bytes);

}  // namespace runnel
