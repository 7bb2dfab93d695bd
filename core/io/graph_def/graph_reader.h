// Reads from a GraphDef the nodes that are wanted, and the functions that those call.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/io/graph_def/source_graph.h"

namespace runnel {

namespace proto {
class GraphDef;
}

struct Selection {
  // Values, as "node" or "node:index", or nodes. With none, the whole graph is read.
  std::vector<std::string> wanted = {};
  // Values that will be fed. What only they need is left out, supported or not.
  std::vector<std::string> fed = {};
  // Nodes that become these constants.
  std::map<std::string, Tensor> replaced = {};
  // If set, custom gradients are left unread, and this is why.
  std::string gradients_obstacle = {};
};

// "node:2" gives the node and 2, and "node" gives 0.
std::pair<std::string_view, int> SplitValueName(std::string_view name);

// What Runnel lacks is noted in the result, and is no error.
StatusOr<SourceModule> ReadGraph(const proto::GraphDef& graph, const Selection& selection);

// The same for the bytes of a GraphDef, which are text if they hold no control characters.
StatusOr<SourceModule> ParseGraph(std::string_view bytes, const Selection& selection);

// All of a GraphDef in the verbatim dialect. The first function of its library becomes `main`. An
// op that Runnel lacks is an error, as is one that no finished function can hold.
StatusOr<SourceModule> ParseVerbatimGraph(std::string_view bytes);

}  // namespace runnel
