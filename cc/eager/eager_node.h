// The node behind the result of an eager op.

#pragma once

#include <memory>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/dcheck.h"

namespace runnel::internal {

class GraphBuilder;

// An op that has run. It is in no graph and has no inputs, and each output's `constant` is its
// value.
struct EagerNode : Node {
  std::weak_ptr<GraphBuilder> builder;
  // For the handle of a variable.
  bool is_trainable = false;
};

inline const EagerNode& EagerNodeOf(const Operation& operation) {
  RUNNEL_DCHECK(GraphAccess::IsEager(operation));
  return static_cast<const EagerNode&>(*GraphAccess::NodeOf(operation));
}

// Whether it ran under that builder. Comparing the owners costs less than locking the pointer.
inline bool IsEagerOf(const Operation& operation, const std::shared_ptr<GraphBuilder>& builder) {
  if (!GraphAccess::IsEager(operation)) return false;
  const std::weak_ptr<GraphBuilder>& own = EagerNodeOf(operation).builder;
  return !own.owner_before(builder) && !builder.owner_before(own);
}

}  // namespace runnel::internal
