#include "runnel/core/graph/rewriter.h"

#include <algorithm>
#include <utility>

#include "runnel/core/base/dcheck.h"

namespace runnel {
namespace {

// A small part may be all that is copied of a large graph.
constexpr size_t kMostNodesReserved = 256;

}  // namespace

std::vector<ValueInfo> InfosOf(std::span<const Endpoint> values) {
  std::vector<ValueInfo> infos;
  infos.reserve(values.size());
  for (const Endpoint value : values) infos.push_back(value.info());
  return infos;
}

Rewriter::Rewriter(const FunctionBody& source)
    : source_(source), nodes_(source.graph->nodes()), mappings_(nodes_.size()) {
  graph_->Reserve(std::min(nodes_.size(), kMostNodesReserved));
  arguments_.reserve(source.arguments.size());
  for (const Endpoint old : source.arguments) {
    const bool is_plain = old.node->is_argument() && old.node->control_inputs.empty();
    arguments_.push_back(is_plain ? Endpoint{graph_->AddCopy(*old.node, {}, {})}
                                  : graph_->AddArgument(old.name(), old.info()));
  }
  BindArguments();
}

Rewriter::Rewriter(const FunctionBody& source, std::span<const ValueInfo> arguments)
    : source_(source), nodes_(source.graph->nodes()), mappings_(nodes_.size()) {
  graph_->Reserve(std::min(nodes_.size(), kMostNodesReserved));
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments_.push_back(graph_->AddArgument(source.arguments[i].name(), arguments[i]));
  }
  BindArguments();
}

Rewriter::Rewriter(const FunctionBody& source, std::shared_ptr<Graph> graph,
                   std::vector<Endpoint> arguments)
    : source_(source),
      nodes_(source.graph->nodes()),
      mappings_(nodes_.size()),
      graph_(std::move(graph)),
      arguments_(std::move(arguments)) {
  BindArguments();
}

void Rewriter::BindArguments() {
  int values = 0;
  for (const Node* node : nodes_)
    mappings_[node->id].first_value = std::exchange(values, values + node->num_outputs());
  values_.resize(values);
  is_argument_.resize(values);
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Endpoint old = source_.arguments[i];
    SetOutput(*old.node, old.index, arguments_[i]);
    Mapping& mapping = mappings_[old.node->id];
    const auto own = is_argument_.begin() + mapping.first_value;
    own[old.index] = true;
    if (std::count(own, own + old.node->num_outputs(), false) == 0)
      mapping.node = arguments_[i].node;
  }
  std::erase_if(nodes_, [&](const Node* node) { return mappings_[node->id].node != nullptr; });
}

void Rewriter::SetOutput(const Node& old, int index, Endpoint output) {
  RUNNEL_DCHECK(index >= 0 && index < old.num_outputs());
  const int value = mappings_[old.id].first_value + index;
  if (!is_argument_[value]) values_[value] = output;
}

std::vector<Endpoint> Rewriter::Map(std::span<const Endpoint> old) const {
  std::vector<Endpoint> mapped;
  mapped.reserve(old.size());
  for (const Endpoint value : old) mapped.push_back(Map(value));
  // A value is copied or replaced before its users are.
  RUNNEL_DCHECK(std::ranges::count(mapped, Endpoint()) == 0);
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
  return Bind(old, copy);
}

const Node* Rewriter::Keep(const Node& old) {
  return Bind(old, graph_->AddCopy(old, Map(old.inputs), Map(old.control_inputs)));
}

const Node* Rewriter::Bind(const Node& old, const Node* copy) {
  mappings_[old.id].node = copy;
  for (int i = 0; i < old.num_outputs(); ++i) SetOutput(old, i, {copy, i});
  return copy;
}

void Rewriter::Replace(const Node& old, std::span<const Endpoint> outputs, const Node* awaited) {
  RUNNEL_DCHECK(outputs.size() >= old.outputs.size());
  RUNNEL_DCHECK(awaited != nullptr || !outputs.empty());
  mappings_[old.id].node = awaited != nullptr ? awaited : outputs.front().node;
  for (int i = 0; i < old.num_outputs(); ++i) SetOutput(old, i, outputs[i]);
}

FunctionBody Rewriter::Finish() const {
  return {.graph = graph_,
          .arguments = arguments_,
          .results = Map(source_.results),
          .targets = Map(source_.targets)};
}

}  // namespace runnel
