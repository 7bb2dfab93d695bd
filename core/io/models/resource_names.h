#pragma once

#include <string>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Whether it gives the handle of a variable or a table.
inline bool NamesResource(const Node& node) {
  return node.def->attrs.Find("shared_name") != nullptr;
}

// Under which that is shared, and saved.
inline std::string ResourceName(const Node& handle) {
  const std::string& shared = handle.def->attrs.Get<std::string>("shared_name");
  return shared.empty() ? handle.name() : shared;
}

}  // namespace runnel
