// Which nodes of an ONNX graph some of its values need.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// The graphs among a node's attributes.
std::vector<const StoredGraph*> SubgraphsOf(const StoredNode& node);

// The node's inputs, and the values that its subgraphs take from outside. Names may repeat.
std::vector<std::string_view> ValuesReadBy(const StoredNode& node);

// The nodes that compute `wanted`, but not those that only `given` needs. Each comes after those
// that it reads, and otherwise in the file's order. Names that no node gives are left to the
// caller. A cycle, or two nodes that give one name, is an error.
StatusOr<std::vector<const StoredNode*>> NeededNodes(const StoredGraph& graph,
                                                     std::span<const std::string> wanted,
                                                     std::span<const std::string> given = {});

std::vector<std::string> NamesOf(std::span<const NamedValue> values);

}  // namespace runnel::onnx
