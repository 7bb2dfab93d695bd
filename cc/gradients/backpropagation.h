// Reverse-mode differentiation over a list of ops: a graph's, a function's or a tape's.
//
// The list is in order of creation, so every user of a value comes after the op that made it.
//  1. A forward scan keeps the ops that depend on a source. No gradient is computed for the rest.
//  2. The caller seeds the values to differentiate, with Add.
//  3. The reverse sweep takes the ops from last to first. By an op's turn, all users of its outputs
//     have had theirs, so the outputs' terms are complete. They are summed, and the op's gradient
//     function turns the sums into one more term for each input.
//
// For a = x * x and y = a + x, seeded with dy:
//
//   y = a + x    a: {dy}    x: {dy}
//   a = x * x               x: {dy, dy * x, dy * x}

#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runnel/cc/gradients/term.h"
#include "runnel/cc/graph/scope.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

class Backpropagation {
 public:
  // `operations` are in the order in which they were made. The gradient's ops go to `scope`.
  Backpropagation(const Scope& scope, std::vector<Operation> operations,
                  const std::vector<Output>& sources);

  // Whether a gradient can flow from the value to a source.
  bool Depends(Endpoint value) const;

  // Adds to the gradient of a value. An empty one adds nothing.
  Status Add(const Output& value, const Term& term);
  // The reverse sweep. It uses up the ops, so it serves once.
  Status Run();

  // For a source, afterwards. Dense is empty if there are no terms.
  std::vector<Term> TermsOf(const Output& source) const;
  Output Dense(const Output& source);

  // For the gradient function that runs on this thread: whether that input's gradient will be used,
  // a way to give it a sparse one, and a name that is the same throughout one differentiation.
  static bool IsWanted(int input);
  static void AddRows(int input, const Output& values, const Output& rows);
  static const std::string& Name();

 private:
  static Output CurrentInput(int input);

  Status PassThrough(const Operation& op);
  StatusOr<std::vector<Output>> CallGradientFunction(const Operation& op,
                                                     const std::vector<Output>& dy);

  const Scope scope_;
  // Those that depend on a source, and have not had their turn.
  std::vector<Operation> operations_;
  absl::flat_hash_set<Endpoint> sources_;
  absl::flat_hash_set<const Node*> dependents_;
  // No list is empty. A value's is dropped after its op's turn, unless the value is a source.
  absl::flat_hash_map<Endpoint, std::vector<Term>> terms_;
  std::string name_;
  // The op whose gradient function runs, and the first failure of its calls to AddRows.
  const Operation* current_ = nullptr;
  Status rows_status_;
};

// The nodes of a graph from that id on.
std::vector<Operation> OperationsOf(const std::shared_ptr<const Graph>& graph, int first = 0);

// The GradientFunction of an op that hands on its first input. Sparse terms stay sparse.
std::vector<Output> PassGradient(const Scope& scope, const Operation& op,
                                 std::span<const Output> dy);

}  // namespace runnel::internal
