// The one way in which a graph is changed: by building another from it.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Builds a new function from an old one, node by node in order of creation, which preserves the
// order of effects. Copying a node infers its outputs anew, so what a pass learns flows downstream.
//
//   Rewriter rewriter(function);
//   for (const Node* node : rewriter.nodes()) { /* Copy it, Replace it, or leave it out. */ }
//   return rewriter.Finish();
class Rewriter {
 public:
  // Starts with new arguments of the given types, standing for the old ones, which may be any
  // values of the old graph.
  Rewriter(const FunctionBody& source, std::span<const ValueInfo> arguments);
  // The same, with the types that the arguments have.
  explicit Rewriter(const FunctionBody& source);

  // Copies into an existing graph, with values of that graph for the arguments.
  Rewriter(const FunctionBody& source, std::shared_ptr<Graph> graph,
           std::vector<Endpoint> arguments);

  // The old nodes, less those whose every output is an argument.
  const std::vector<const Node*>& nodes() const { return nodes_; }

  const std::shared_ptr<Graph>& graph() const { return graph_; }

  StatusOr<const Node*> Copy(const Node& old);
  // The same without inferring, for passes that change no value's type or shape.
  const Node* Keep(const Node& old);
  // From now on, users of the old value get this one.
  void Replace(Endpoint old, Endpoint value) { SetOutput(*old.node, old.index, value); }

  // From now on, users of the old node get these outputs, and wait for `awaited`, which is by
  // default the first output's node.
  void Replace(const Node& old, std::span<const Endpoint> outputs, const Node* awaited = nullptr);

  // What now stands for old values or nodes.
  Endpoint Map(Endpoint old) const {
    return values_[mappings_[old.node->id].first_value + old.index];
  }
  std::vector<Endpoint> Map(std::span<const Endpoint> old) const;
  std::vector<const Node*> Map(std::span<const Node* const> old) const;

  FunctionBody Finish() const;

 private:
  struct Mapping {
    // What stands for the old node as a control input or a target.
    const Node* node = nullptr;
    // Where its outputs begin in `values_` and `is_argument_`.
    int first_value = 0;
  };

  void BindArguments();
  const Node* Bind(const Node& old, const Node* copy);
  void SetOutput(const Node& old, int index, Endpoint output);

  const FunctionBody& source_;
  std::vector<const Node*> nodes_;
  std::vector<Mapping> mappings_;  // By old id.
  std::vector<Endpoint> values_;
  // An old value that an argument stands for keeps it, even if its node is copied.
  std::vector<bool> is_argument_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::vector<Endpoint> arguments_;
};

std::vector<ValueInfo> InfosOf(std::span<const Endpoint> values);

}  // namespace runnel
