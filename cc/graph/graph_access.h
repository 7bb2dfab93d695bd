// Between the public Operation and Output, and the nodes and tape entries behind them.

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runnel/cc/graph/output.h"
#include "runnel/core/graph/graph.h"

namespace runnel {
class Scope;
}

namespace runnel::internal {

// An eager op as a tape keeps it: with its inputs.
struct TapeEntry {
  Operation operation;
  std::vector<Output> inputs;
  // If set, it gives the gradients of the inputs, in place of the op's own function.
  std::function<std::vector<Output>(const Scope&, const std::vector<Output>& dy)> backward = {};
};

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

  static Output OutputOf(Operation operation, int index = 0) {
    Output output;
    output.operation_ = std::move(operation);
    output.index_ = index;
    return output;
  }

  // Another value of the graph that `operation` is in.
  static Output Beside(const Operation& operation, Endpoint value) {
    return OutputOf(Wrap(operation.node_, value.node), value.index);
  }

  template <typename Owner>
  static Output Wrap(const std::shared_ptr<Owner>& owner, Endpoint value) {
    return OutputOf(Wrap(owner, value.node), value.index);
  }

  static Operation Adopt(std::shared_ptr<const Node> node) {
    Operation operation;
    operation.node_ = std::move(node);
    return operation;
  }

  // The op of `entry`, with its inputs.
  static Operation Recorded(const std::shared_ptr<const TapeEntry>& entry, const Node* node) {
    Operation operation = Wrap(entry, node);
    operation.recorded_ = entry.get();
    return operation;
  }

  static const TapeEntry* EntryOf(const Operation& operation) { return operation.recorded_; }
  static bool IsEager(const Operation& operation) {
    return operation.ok() && NodeOf(operation)->graph == nullptr;
  }
  static const Node* NodeOf(const Operation& operation) { return operation.node_.get(); }
  static const std::shared_ptr<const Node>& SharedNodeOf(const Operation& operation) {
    return operation.node_;
  }
  static Endpoint EndpointOf(const Output& output) { return {NodeOf(output), output.index()}; }
};

}  // namespace runnel::internal
