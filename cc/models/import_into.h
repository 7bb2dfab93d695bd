// Imports the nodes and functions of a file into the graph of a Scope.

#pragma once

#include "runnel/cc/graph/scope.h"
#include "runnel/core/io/graph_def/importer.h"

namespace runnel::internal {

class Imported {
 public:
  static StatusOr<Imported> Into(const Scope& scope, SourceModule source);

  // By the names in the file.
  StatusOr<Output> Value(std::string_view name) const;
  StatusOr<Operation> Target(std::string_view name) const;

  const std::shared_ptr<Graph>& graph() const { return graph_; }

 private:
  std::shared_ptr<Graph> graph_;
  ImportedNodes nodes_;
};

// Where a GraphDef begins and ends.
struct GraphEnds {
  std::vector<const SourceNode*> placeholders;
  // The other nodes that nothing uses, but for constants.
  std::vector<const SourceNode*> sinks;
};
GraphEnds EndsOf(const SourceFunction& graph);

}  // namespace runnel::internal
