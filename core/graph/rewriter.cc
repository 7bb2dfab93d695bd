#include "runnel/core/graph/rewriter.h"

#include <algorithm>

namespace runnel {

std::vector<ValueInfo> InfosOf(std::span<const Endpoint> values) {
  std::vector<ValueInfo> infos;
  infos.reserve(values.size());
  for (const Endpoint value : values) infos.push_back(value.info());
  return infos;
}

Rewriter::Rewriter(const FunctionBody& source) : Rewriter(source, InfosOf(source.arguments)) {}

Rewriter::Rewriter(const FunctionBody& source, std::span<const ValueInfo> arguments)
    : source_(source), nodes_(source.graph->nodes()), mappings_(nodes_.size()) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Endpoint old = source.arguments[i];
    arguments_.push_back(graph_->AddArgument(old.name(), arguments[i]));
    SetOutput(*old.node, old.index, arguments_.back());
    Mapping& mapping = mappings_[old.node->id];
    if (std::ranges::count(mapping.outputs, Endpoint()) == 0) mapping.node = arguments_.back().node;
  }
  std::erase_if(nodes_, [&](const Node* node) { return mappings_[node->id].node != nullptr; });
}

void Rewriter::SetOutput(const Node& old, int index, Endpoint output) {
  std::vector<Endpoint>& outputs = mappings_[old.id].outputs;
  outputs.resize(old.num_outputs());
  const bool is_fed = outputs[index].node != nullptr && outputs[index].node->is_argument();
  if (!is_fed) outputs[index] = output;
}

std::vector<Endpoint> Rewriter::Map(std::span<const Endpoint> old) const {
  std::vector<Endpoint> mapped;
  mapped.reserve(old.size());
  for (const Endpoint value : old) mapped.push_back(mappings_[value.node->id].outputs[value.index]);
  return mapped;
}

std::vector<const Node*> Rewriter::Map(std::span<const Node* const> old) const {
  std::vector<const Node*> mapped;
  mapped.reserve(old.size());
  for (const Node* node : old) mapped.push_back(mappings_[node->id].node);
  return mapped;
}

StatusOr<const Node*> Rewriter::Copy(const Node& old) {
  RUNNEL_ASSIGN_OR_RETURN(const Node* copy,
                          graph_->AddNode(old.def, Map(old.inputs), Map(old.control_inputs)));
  mappings_[old.id].node = copy;
  for (int i = 0; i < old.num_outputs(); ++i) SetOutput(old, i, {copy, i});
  return copy;
}

void Rewriter::Replace(const Node& old, std::span<const Endpoint> outputs) {
  mappings_[old.id].node = outputs.front().node;
  for (int i = 0; i < old.num_outputs(); ++i) SetOutput(old, i, outputs[i]);
}

FunctionBody Rewriter::Finish() const {
  return {.graph = graph_,
          .arguments = arguments_,
          .results = Map(source_.results),
          .targets = Map(source_.targets)};
}

}  // namespace runnel
