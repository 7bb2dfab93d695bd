// Tells whether a variable may have changed between two nodes.

#pragma once

#include <map>

#include "runnel/core/graph/graph.h"

namespace runnel::passes {

inline bool IsRead(const Node& node) { return node.Is(OpRole::kVariableRead); }

// Which nodes have written which resources. A handle that cannot be traced may be any.
class WriteLog {
 public:
  // Nodes must come in order.
  void Note(const Node& node);
  // The id of the last node that may have written it, or -1.
  int LastWriteOf(Endpoint handle) const;

 private:
  std::map<const Resource*, int> by_resource_;
  int last_untraced_ = -1;
  int last_ = -1;
};

}  // namespace runnel::passes
