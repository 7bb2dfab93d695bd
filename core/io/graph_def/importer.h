// Turns what was read from a file into nodes of a Graph.

#pragma once

#include <string>
#include <unordered_map>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/graph/graph.h"
#include "runnel/core/io/graph_def/source_graph.h"

namespace runnel {

// By the names that they have in the file. Those inside a branch or a loop are not among them.
using ImportedNodes = std::unordered_map<std::string, const Node*>;

// Adds the module's nodes to `graph`, under the names that `claim_name` makes of theirs. If the
// module has anything unsupported, that is UNIMPLEMENTED, and the message lists it all.
StatusOr<ImportedNodes> ImportModule(SourceModule module, Graph& graph,
                                     FunctionRef<std::string(const std::string&)> claim_name);

// The function that SerializeFunction wrote. The bytes may be anything: they are held to the limits
// of a model's file.
StatusOr<FunctionBody> ParseFunction(std::string_view bytes);

// The value "node" or "node:index", and the node that a value or a node's name stands for.
StatusOr<Endpoint> FindValue(const ImportedNodes& nodes, std::string_view name);
StatusOr<const Node*> FindNode(const ImportedNodes& nodes, std::string_view name);

}  // namespace runnel
