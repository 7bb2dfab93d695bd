// Between the public Operation and Output, and the graph's Node and Endpoint.

#pragma once

#include <memory>

#include "runnel/cc/output.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

struct GraphAccess {
  // `owner` keeps the node's graph alive.
  template <typename Owner>
  static Operation Wrap(const std::shared_ptr<Owner>& owner, const Node* node) {
    Operation operation;
    operation.node_ = std::shared_ptr<const Node>(owner, node);
    return operation;
  }

  static Operation Failed(const Status& error) {
    Operation operation;
    operation.error_ = error;
    return operation;
  }

  static Output OutputOf(const Operation& operation, int index = 0) {
    Output output;
    output.operation_ = operation;
    output.index_ = index;
    return output;
  }

  // Another value of the graph that `operation` is in.
  static Output Beside(const Operation& operation, Endpoint value) {
    return OutputOf(Wrap(operation.node_, value.node), value.index);
  }

  static const Node* NodeOf(const Operation& operation) { return operation.node_.get(); }
  static Endpoint EndpointOf(const Output& output) { return {NodeOf(output), output.index()}; }
};

}  // namespace runnel::internal
