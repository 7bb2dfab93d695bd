#include "runnel/cc/onnx/export/renamer.h"

#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {
namespace {

void ForEachOwnName(const StoredGraph& graph,
                    const std::function<void(const std::string&)>& visit) {
  for (const NamedValue& input : graph.inputs) visit(input.name);
  for (const StoredTensor& tensor : graph.initializers) visit(tensor.name);
  for (const StoredNode& node : graph.nodes) {
    for (const std::string& output : node.outputs) {
      if (!output.empty()) visit(output);
    }
  }
}

}  // namespace

void ForEachName(const StoredGraph& graph, const std::function<void(const std::string&)>& visit) {
  ForEachOwnName(graph, visit);
  for (const StoredNode& node : graph.nodes) {
    for (const StoredGraph* inner : SubgraphsOf(node)) ForEachName(*inner, visit);
  }
}

std::string Renamer::operator()(const std::string& name) const {
  if (const auto found = values.find(name); found != values.end()) return found->second;
  return outer != nullptr ? (*outer)(name) : name;
}

NamedValue Renamer::operator()(NamedValue value) const {
  value.name = (*this)(value.name);
  if (drops_dim_names) value.type.dim_names.clear();
  return value;
}

StoredNode Renamer::operator()(StoredNode node) const {
  for (std::string& name : node.inputs) name = (*this)(name);
  for (std::string& name : node.outputs) name = (*this)(name);
  if (const auto found = ops.find({node.domain, node.op}); found != ops.end())
    node.op = found->second;
  for (auto& [name, attribute] : node.attributes) {
    auto* const graph = std::get_if<std::shared_ptr<const StoredGraph>>(&attribute);
    if (graph == nullptr) continue;
    Renamer inner = {{}, ops, define, drops_dim_names, this};
    ForEachOwnName(**graph, [&](const std::string& own) {
      if (!inner.values.contains(own)) inner.values[own] = define ? define(own) : own;
    });
    *graph = std::make_shared<const StoredGraph>(inner(**graph));
  }
  return node;
}

StoredGraph Renamer::operator()(StoredGraph graph) const {
  for (auto* const list : {&graph.inputs, &graph.outputs, &graph.declared}) {
    for (NamedValue& value : *list) value = (*this)(std::move(value));
  }
  for (StoredTensor& tensor : graph.initializers) tensor.name = (*this)(tensor.name);
  for (StoredNode& node : graph.nodes) node = (*this)(std::move(node));
  return graph;
}

}  // namespace runnel::onnx
