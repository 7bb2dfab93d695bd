#include "runnel/core/io/onnx/dependencies.h"

#include <algorithm>
#include <functional>
#include <queue>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runnel/core/base/errors.h"

namespace runnel::onnx {
namespace {

// The index of the node that gives each name.
using Producers = absl::flat_hash_map<std::string_view, int>;

StatusOr<Producers> ProducersOf(const StoredGraph& graph) {
  Producers producers;
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const std::string& name : graph.nodes[id].outputs) {
      if (!name.empty() && !producers.emplace(name, id).second)
        return InvalidArgument("two outputs of nodes are named '", name, "'");
    }
  }
  return producers;
}

}  // namespace

std::vector<const StoredGraph*> SubgraphsOf(const StoredNode& node) {
  std::vector<const StoredGraph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const StoredGraph>>(&attribute))
      graphs.push_back(graph->get());
  }
  return graphs;
}

// Protobuf's limit of nesting bounds the recursion.
std::vector<std::string_view> ValuesReadBy(const StoredNode& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  std::erase(names, "");
  for (const StoredGraph* graph : SubgraphsOf(node)) {
    absl::flat_hash_set<std::string_view> own;
    for (const NamedValue& input : graph->inputs) own.insert(input.name);
    for (const StoredTensor& tensor : graph->initializers) own.insert(tensor.name);
    for (const StoredNode& inner : graph->nodes)
      own.insert(inner.outputs.begin(), inner.outputs.end());
    const auto read = [&](std::string_view name) {
      if (own.insert(name).second) names.push_back(name);
    };
    for (const StoredNode& inner : graph->nodes) std::ranges::for_each(ValuesReadBy(inner), read);
    for (const NamedValue& output : graph->outputs) read(output.name);
  }
  return names;
}

StatusOr<std::vector<const StoredNode*>> NeededNodes(const StoredGraph& graph,
                                                     std::span<const std::string> wanted,
                                                     std::span<const std::string> given) {
  RUNNEL_ASSIGN_OR_RETURN(Producers producers, ProducersOf(graph));
  for (const std::string& name : given) producers.erase(name);
  const size_t count = graph.nodes.size();
  std::vector<bool> is_needed(count);
  std::vector<int> needed;
  const auto need = [&](std::string_view name) {
    const auto found = producers.find(name);
    if (found == producers.end()) return -1;
    if (!is_needed[found->second]) needed.push_back(found->second);
    is_needed[found->second] = true;
    return found->second;
  };
  std::ranges::for_each(wanted, need);

  // The standard asks for a sorted graph, but tools that edit one often leave it unsorted.
  std::vector<std::vector<int>> readers(count);
  std::vector<int> awaited(count);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (size_t visited = 0; visited < needed.size();) {
    const int id = needed[visited++];
    for (const std::string_view name : ValuesReadBy(graph.nodes[id])) {
      const int producer = need(name);
      if (producer < 0) continue;
      readers[producer].push_back(id);
      ++awaited[id];
    }
    if (awaited[id] == 0) ready.push(id);
  }
  std::vector<const StoredNode*> order;
  while (!ready.empty()) {
    const int id = ready.top();
    ready.pop();
    order.push_back(&graph.nodes[id]);
    for (const int reader : readers[id]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < needed.size()) return InvalidArgument("the graph has a cycle");
  return order;
}

std::vector<std::string> NamesOf(std::span<const NamedValue> values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const NamedValue& value : values) names.push_back(value.name);
  return names;
}

}  // namespace runnel::onnx
