// Adds the nodes of a TensorFlow GraphDef to a graph.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel {

// Values are named "node" or "node:index".
struct ImportOptions {
  // Values that will be fed. What only they need is not imported, and need not be supported.
  std::vector<std::string> inputs = {};
  // Values to fetch and nodes to run. Only what they need is imported, or with neither, everything.
  std::vector<std::string> outputs = {};
  std::vector<std::string> targets = {};
};

// What the options named, in their order.
struct ImportedGraph {
  std::vector<Output> inputs;
  std::vector<Output> outputs;
  std::vector<Operation> targets;
};

// From the bytes of a GraphDef, binary or text. The nodes keep their names, after the scope's
// prefix. If Runnel lacks any op that is needed, the error is UNIMPLEMENTED and lists them all.
StatusOr<ImportedGraph> ImportGraphDef(const Scope& scope, std::string_view bytes,
                                       const ImportOptions& options = {});

// The same, from a file.
StatusOr<ImportedGraph> LoadGraphDef(const Scope& scope, const std::string& path,
                                     const ImportOptions& options = {});

}  // namespace runnel
