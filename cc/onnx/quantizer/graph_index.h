// Looks things up in an ONNX graph, and tidies one after an edit. Throughout the quantizer,
// failures are thrown as StatusError.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runnel/cc/onnx/export/graph_writer.h"

namespace runnel::onnx::quantizer {

// It points into the graph, so it does not outlast a change to that.
class GraphIndex {
 public:
  explicit GraphIndex(const StoredGraph& graph);

  // Null unless it is an initializer that cannot be fed.
  const StoredTensor* Constant(std::string_view name) const;
  const StoredTensor* FloatConstant(std::string_view name) const;
  // Null unless a node gives it.
  const StoredNode* Producer(std::string_view name) const;
  // A node is there once for each time that it, or its subgraphs, read the value.
  std::span<const StoredNode* const> Readers(std::string_view name) const;
  // Null if it has any other use, as an output of the graph too.
  const StoredNode* SoleReader(std::string_view name) const;
  bool IsOutput(std::string_view name) const { return outputs_.contains(name); }

 private:
  std::unordered_map<std::string_view, const StoredTensor*> constants_;
  std::unordered_map<std::string_view, const StoredNode*> producers_;
  std::unordered_map<std::string_view, std::vector<const StoredNode*>> readers_;
  std::unordered_set<std::string_view> outputs_;
};

// Whether it is one of these standard ops, which are separated by spaces.
bool Is(const StoredNode& node, std::string_view ops);
inline bool Is(const StoredNode* node, std::string_view ops) { return node && Is(*node, ops); }

template <typename T>
T AttributeOr(const StoredNode& node, std::string_view name, const T& fallback) {
  const auto found = node.attributes.find(name);
  const T* const value = found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value != nullptr ? *value : fallback;
}

// Empty if it is left out.
std::string_view InputOf(const StoredNode& node, size_t index);

std::vector<float> FloatsOf(const StoredTensor& tensor);
Tensor FloatTensor(const Shape& shape, std::span<const float> values);

// Gives none of the names that the graph and its subgraphs have.
ValueNames NamesBeside(const StoredGraph& graph);

// Turns Constant nodes into initializers, sorts the nodes, gives each a name of its own, and drops
// what no output needs.
void Tidy(StoredGraph& graph);

}  // namespace runnel::onnx::quantizer
