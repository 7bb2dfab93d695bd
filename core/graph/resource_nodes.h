// The nodes that give the handles of variables and tables.

#pragma once

#include <string>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Whether it gives the handle of a resource that has a name.
inline bool NamesResource(const Node& node) {
  return node.def->attrs.Find("shared_name") != nullptr;
}

// Under which that is shared, and saved.
inline std::string ResourceName(const Node& handle) {
  const std::string& shared = handle.def->attrs.Get<std::string>("shared_name");
  return shared.empty() ? handle.name() : shared;
}

inline bool IsVariableHandle(const Node& node) { return node.Is(OpRole::kVariableHandle); }
inline bool MakesTable(const OpDef& op) {
  return op.role == OpRole::kTableHandle || op.role == OpRole::kMutableTableHandle;
}
inline bool IsTableHandle(const Node& node) { return MakesTable(node.op()); }
inline bool IsMutableTable(const Node& node) { return node.Is(OpRole::kMutableTableHandle); }

// Whether it is a variable or a table that checkpoints hold. Those of Runnel's own containers, such
// as the one for local variables, are not.
inline bool IsCheckpointed(const Node& node) {
  return (IsVariableHandle(node) || IsTableHandle(node)) &&
         !node.def->attrs.Get<std::string>("container").starts_with('_');
}

}  // namespace runnel
