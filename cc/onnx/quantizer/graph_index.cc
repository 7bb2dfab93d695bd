#include "runnel/cc/onnx/quantizer/graph_index.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "runnel/cc/onnx/export/renamer.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx::quantizer {

GraphIndex::GraphIndex(const StoredGraph& graph) {
  for (const StoredTensor& tensor : graph.initializers) constants_[tensor.name] = &tensor;
  for (const NamedValue& input : graph.inputs) constants_.erase(input.name);
  for (const NamedValue& output : graph.outputs) outputs_.insert(output.name);
  for (const StoredNode& node : graph.nodes) {
    for (const std::string_view name : ValuesReadBy(node)) readers_[name].push_back(&node);
    for (const std::string& name : node.outputs) {
      if (!name.empty()) producers_[name] = &node;
    }
  }
}

const StoredTensor* GraphIndex::Constant(std::string_view name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? nullptr : found->second;
}

const StoredTensor* GraphIndex::FloatConstant(std::string_view name) const {
  const StoredTensor* const tensor = Constant(name);
  return tensor != nullptr && tensor->type == ElementType::kFloat ? tensor : nullptr;
}

const StoredNode* GraphIndex::Producer(std::string_view name) const {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

std::span<const StoredNode* const> GraphIndex::Readers(std::string_view name) const {
  const auto found = readers_.find(name);
  if (found == readers_.end()) return {};
  return found->second;
}

const StoredNode* GraphIndex::SoleReader(std::string_view name) const {
  const std::span<const StoredNode* const> readers = Readers(name);
  return readers.size() == 1 && !IsOutput(name) ? readers[0] : nullptr;
}

bool Is(const StoredNode& node, std::string_view ops) {
  if (!node.domain.empty()) return false;
  for (const std::string_view op : absl::StrSplit(ops, ' ')) {
    if (op == node.op) return true;
  }
  return false;
}

std::string_view InputOf(const StoredNode& node, size_t index) {
  return index < node.inputs.size() ? std::string_view(node.inputs[index]) : "";
}

std::vector<float> FloatsOf(const StoredTensor& tensor) {
  const Tensor decoded = *Decode(tensor);
  const std::span<const float> values = *decoded.values<float>();
  std::vector<float> copy(values.begin(), values.end());
  MappedFile::Evict(tensor.data.data(), tensor.data.num_elements());
  return copy;
}

Tensor FloatTensor(const Shape& shape, std::span<const float> values) {
  return *Tensor::FromValues(shape, values);
}

ValueNames NamesBeside(const StoredGraph& graph) {
  ValueNames names;
  ForEachName(graph, [&](const std::string& name) { names.Reserve(name); });
  return names;
}

void Tidy(StoredGraph& graph) {
  const Names outputs = NamesOf(graph.outputs);
  const Names inputs = NamesOf(graph.inputs);
  std::unordered_set<std::string> used(outputs.begin(), outputs.end());
  used.insert(inputs.begin(), inputs.end());
  std::unordered_set<std::string> computed;
  ValueNames node_names;
  for (const StoredNode& node : graph.nodes) node_names.Reserve(node.name);
  std::vector<StoredNode> nodes;
  for (const StoredNode* node : *NeededNodes(graph, outputs)) {
    const StoredTensor* const value =
        Is(*node, "Constant") && node->attributes.size() == 1
            ? std::get_if<StoredTensor>(&node->attributes.begin()->second)
            : nullptr;
    if (value != nullptr && std::ranges::count(outputs, node->outputs[0]) == 0) {
      graph.initializers.emplace_back(*value).name = node->outputs[0];
      continue;
    }
    for (const std::string_view name : ValuesReadBy(*node)) used.emplace(name);
    computed.insert(node->outputs.begin(), node->outputs.end());
    nodes.emplace_back(*node).name =
        node->name.empty() ? node_names.Fresh(node->outputs[0]) : node_names.Keep(node->name);
  }
  graph.nodes = std::move(nodes);
  std::erase_if(graph.initializers,
                [&](const StoredTensor& tensor) { return !used.contains(tensor.name); });
  std::erase_if(graph.declared,
                [&](const NamedValue& value) { return !computed.contains(value.name); });
}

}  // namespace runnel::onnx::quantizer
