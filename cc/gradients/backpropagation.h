// Reverse-mode differentiation over a list of ops: a graph's, a function's or a tape's.

#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runnel/cc/graph/scope.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

// One addend of a gradient.
struct Term {
  Output values;
  // If set, `values` has only these rows of it, which may repeat. It is an int64 vector.
  Output rows = {};
};

class Backpropagation {
 public:
  // `operations` are in the order in which they were made. The gradient's ops go to `scope`.
  Backpropagation(const Scope& scope, std::vector<Operation> operations,
                  const std::vector<Output>& sources);

  // Whether a gradient can flow from the value to a source.
  bool Depends(Endpoint value) const;

  // Adds to the gradient of a value. An empty one adds nothing.
  Status Add(const Output& value, const Term& term);
  // Passes what was added on towards the sources.
  Status Run();

  // For a source, afterwards. Dense is empty if there are no terms.
  std::vector<Term> TermsOf(const Output& source) const;
  Output Dense(const Output& source);

  // For the gradient function that runs on this thread: whether that input's gradient will be used,
  // a way to give it one in rows, and a name that is the same throughout one differentiation.
  static bool IsWanted(int input);
  static void AddRows(int input, const Output& values, const Output& rows);
  static const std::string& Name();

 private:
  Status PassThrough(const Operation& op);
  StatusOr<std::vector<Output>> CallGradientFunction(const Operation& op,
                                                     const std::vector<Output>& dy);

  const Scope scope_;
  std::vector<Operation> operations_;
  absl::flat_hash_set<Endpoint> sources_;
  absl::flat_hash_set<const Node*> dependents_;
  absl::flat_hash_map<Endpoint, std::vector<Term>> terms_;
  std::string name_;
  const Operation* current_ = nullptr;
  Status rows_status_;
};

// The nodes of a graph from that id on.
std::vector<Operation> OperationsOf(const std::shared_ptr<const Graph>& graph, int first = 0);

// The GradientFunction of an op that hands on its first input. Gradients in rows stay so.
std::vector<Output> PassGradient(const Scope& scope, const Operation& op,
                                 std::span<const Output> dy);

// The shape of a value, or of the variable behind a handle, and zeros of that shape.
Output GradientShape(const Scope& scope, const Output& value);
Output ZeroGradient(const Scope& scope, const Output& value, DType dtype);

// Several terms in rows as one.
Term JoinRows(const Scope& scope, const std::vector<Term>& terms);

}  // namespace runnel::internal
