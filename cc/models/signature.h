// The named inputs and outputs through which a stored model is called.

#pragma once

#include <map>
#include <string>

#include "runnel/cc/graph/output.h"

namespace runnel {

inline constexpr const char* kDefaultSignature = "serving_default";

// The values of a graph that a model takes and gives, by the names that its users know.
struct Signature {
  std::map<std::string, Output> inputs = {};
  std::map<std::string, Output> outputs = {};
};

}  // namespace runnel
