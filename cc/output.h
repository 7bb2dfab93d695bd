// References to the nodes of a graph and to the values that they give. Both are cheap to copy, and
// keep their graph alive.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/attrs.h"

namespace runnel {

class Output;
struct Node;

namespace internal {
struct GraphAccess;
}

// A node, or the error that kept it from being added. Using a failed one passes its error on.
class Operation {
 public:
  // Refers to nothing. Using it is an error.
  Operation();
  Operation(const Operation&);
  Operation& operator=(const Operation&);
  ~Operation();

  bool ok() const { return node_ != nullptr; }
  // Whether it is neither a node nor a failure.
  bool empty() const { return !ok() && error_.ok(); }
  Status status() const;

  // Without a node, these are empty.
  std::string_view name() const;
  std::string_view type() const;
  const Attrs& attrs() const;
  int num_inputs() const;
  int num_outputs() const;

  // An index out of range gives a failed Output.
  Output input(int index) const;
  Output output(int index) const;

  // The outputs of the op's `argument`th result, which may be a list. Without a node,
  // there are `expected` of them, at least one, and each carries the error.
  std::vector<Output> outputs_of(int argument, int64_t expected = 1) const;

  friend bool operator==(const Operation& a, const Operation& b) { return a.node_ == b.node_; }

 private:
  friend struct internal::GraphAccess;

  std::shared_ptr<const Node> node_;
  Status error_;
};

// One output of an Operation.
class Output {
 public:
  // Refers to nothing. As a gradient, it means that there is none.
  Output() = default;

  bool ok() const { return operation_.ok(); }
  bool empty() const { return operation_.empty(); }
  Status status() const { return operation_.status(); }

  const Operation& operation() const { return operation_; }
  // So that a value can stand for its node, as a target or a control dependency.
  operator const Operation&() const { return operation_; }
  int index() const { return index_; }

  // "node", or "node:index" after the first output.
  std::string name() const;
  // kInvalid without a node.
  DType dtype() const;
  // As far as it is known before the run.
  Shape shape() const;

  friend bool operator==(const Output&, const Output&) = default;

 private:
  friend struct internal::GraphAccess;

  Operation operation_;
  int index_ = 0;
};

}  // namespace runnel
