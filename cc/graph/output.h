// References to ops and to the values that they give. Both are cheap to copy, and keep their graph
// alive. An op that ran eagerly keeps its results, and nothing else.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/attrs.h"

namespace runnel {

class Output;
class Subscript;
struct Node;

namespace internal {
struct GraphAccess;
struct TapeEntry;
}  // namespace internal

// A node, or the error that kept it from being added. Using a failed one passes its error on.
class Operation {
 public:
  // Refers to nothing. Using it is an error.
  Operation();
  Operation(const Operation&);
  Operation(Operation&&) noexcept;
  Operation& operator=(const Operation&);
  Operation& operator=(Operation&&) noexcept;
  ~Operation();

  bool ok() const { return node_ != nullptr; }
  // Whether it is neither a node nor a failure.
  bool empty() const { return !ok() && error_.ok(); }
  Status status() const;

  // Without a node, these are empty.
  std::string_view name() const;
  std::string_view type() const;
  const Attrs& attrs() const;
  // An eager op has inputs only as a gradient function sees it.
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
  // If set, node_ keeps it alive.
  const internal::TapeEntry* recorded_ = nullptr;
  Status error_;
};

// One output of an Operation. operators.h has its arithmetic.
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

  // The value of an eager Output, or the error that it carries. In a graph, fetch it from a
  // Session.
  StatusOr<Tensor> tensor() const;

  Output operator[](const Subscript& subscript) const;

  // Whether both are the same output of the same op. `==` compares their elements.
  bool IsSameAs(const Output& other) const {
    return operation_ == other.operation_ && index_ == other.index_;
  }

  // An eager Output prints as its Tensor, and a graph's with its name in place of the values.
  std::string ToString() const;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Output& output) {
    sink.Append(output.ToString());
  }

 private:
  friend struct internal::GraphAccess;

  Operation operation_;
  int index_ = 0;
};

std::ostream& operator<<(std::ostream& stream, const Output& output);

}  // namespace runnel
