// Imports a program into the graph of a Scope.

#pragma once

#include "runnel/cc/scope.h"
#include "runnel/core/io/models/importer.h"

namespace runnel::internal {

class Imported {
 public:
  static StatusOr<Imported> Into(const Scope& scope, SourceProgram program);

  // By the names in the file.
  StatusOr<Output> Value(std::string_view name) const;
  StatusOr<Operation> Target(std::string_view name) const;

  const std::shared_ptr<Graph>& graph() const { return graph_; }

 private:
  std::shared_ptr<Graph> graph_;
  ImportedNodes nodes_;
};

}  // namespace runnel::internal
