#include "runnel/cc/graph/graph_builder.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"

namespace runnel::internal {

std::shared_ptr<GraphBuilder> GraphBuilder::Create(std::shared_ptr<RootState> root_state,
                                                   std::shared_ptr<Graph> graph,
                                                   std::shared_ptr<GraphBuilder> parent) {
  auto builder = std::make_shared<GraphBuilder>(std::move(root_state), nullptr);
  graph->set_builder(builder);
  builder->graph_ = std::move(graph);
  builder->parent_ = std::move(parent);
  return builder;
}

StatusOr<Output> GraphBuilder::Import(const Output& value) {
  if (GraphAccess::NodeOf(value)->graph == graph_.get()) {
    if (eager_ != nullptr && value.dtype() == DType::kResource)
      RUNNEL_RETURN_IF_ERROR(Guests::Receive(*this, value));
    return value;
  }
  if (eager_ != nullptr) {
    return InvalidArgument("'", value.name(),
                           "' is in a graph or a traced function, but this Scope is eager; use the "
                           "Scope that the function is given");
  }
  if (parent_ == nullptr && !GraphAccess::IsEager(value)) {
    return InvalidArgument("'", value.name(),
                           "' belongs to another graph, or to the inside of a loop");
  }
  RUNNEL_ASSIGN_OR_RETURN(const Output outer, parent_ == nullptr ? value : parent_->Import(value));
  const Endpoint source = GraphAccess::EndpointOf(outer);
  const std::lock_guard lock(mutex_);
  for (const Capture& known : captures_) {
    if (known.outer.IsSameAs(outer)) return GraphAccess::Wrap(graph_, known.inner);
  }

  if (parent_ == nullptr) {
    if (outer.dtype() == DType::kResource) RUNNEL_RETURN_IF_ERROR(Guests::Receive(*this, outer));
    captures_.push_back({outer, graph_->AddConstant(root_state_->UniqueNodeName("captured"),
                                                    source.info().constant)});
  } else {
    // A constant's value lets shape functions inside see it.
    const bool is_constant = GraphAccess::IsEager(outer) ||
                             (source.node->is_constant() && source.node->control_inputs.empty());
    captures_.push_back(
        {outer, graph_->AddArgument(source.name(),
                                    is_constant ? source.info() : source.info().WithoutValue())});
  }
  return GraphAccess::Wrap(graph_, captures_.back().inner);
}

std::vector<GraphBuilder::Capture> GraphBuilder::captures() const {
  const std::lock_guard lock(mutex_);
  return captures_;
}

}  // namespace runnel::internal
