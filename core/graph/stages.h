// Cuts a function into stages that run one after another, and tells which of them are alike but for
// their weights. Cut before each of its layers, a transformer has a stage for the embeddings, and
// then the same stage many times.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Whether it is a constant or the read of a known variable, of a known size, and waits for nothing.
// In a function that writes no variable, that is a weight.
bool IsLeaf(const Node& node);

// Its nodes and values are those of the whole function.
struct Stage {
  // In an order in which they can run, without the leaves. One that comes only from leaves, or
  // only broadcasts a value, may be in several stages. Control inputs may be in earlier ones.
  std::vector<const Node*> nodes;
  // Arguments of the function, and outputs of earlier stages.
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> outputs;
  std::vector<const Node*> targets;
  // One for each use of a leaf by the nodes, and then by the outputs, in order.
  std::vector<const Node*> leaves;
  // The first stage that has the same ops, settings and edges, and leaves of the same types.
  int first_alike = 0;
};

// What becomes of a broadcast that a later stage uses. Repeated there, it may be read through.
enum class Broadcasts { kRepeated, kHandedOn };

class StageCutter {
 public:
  // The function must outlive this, and write no resource. Equal small constants should be merged.
  explicit StageCutter(const FunctionBody& function);

  // Those that must run, without the arguments.
  const std::vector<const Node*>& nodes() const { return nodes_; }
  size_t num_ids() const { return kinds_.size(); }
  // Equal for nodes that do the same with their inputs, and whose outputs have the same types.
  int KindOf(const Node& node) const { return kinds_[node.id]; }
  // Whether it comes only from leaves.
  bool IsInvariant(const Node& node) const { return is_invariant_[node.id]; }

  // A stage ends after each of the `borders`, which are not invariant. Any choice of them is right.
  std::vector<Stage> Cut(std::span<const Node* const> borders, Broadcasts broadcasts) const;

 private:
  // By node id, the index of its stage.
  std::vector<int> Place(std::span<const Node* const> borders) const;

  const FunctionBody& function_;
  const std::vector<const Node*> nodes_;
  std::vector<int> kinds_;
  std::vector<bool> is_invariant_;
};

}  // namespace runnel
