#include "runnel/cc/scope_state.h"

#include "runnel/cc/eager.h"
#include "runnel/cc/graph_access.h"

namespace runnel::internal {
namespace {

constinit thread_local const ScopeState* current_scope = nullptr;

std::shared_ptr<GraphBuilder> Outermost(std::shared_ptr<GraphBuilder> builder) {
  while (builder->parent() != nullptr) builder = builder->parent();
  return builder;
}

}  // namespace

Scope ScopeState::Root() const {
  ScopeState root = For(Outermost(builder));
  root.location = location;
  root.device = device;
  root.variable_placer = variable_placer;
  return std::move(root).ToScope();
}

Model& ScopeState::RootModel() const { return *Outermost(builder)->model(); }

StatusOr<Output> ScopeState::Import(Output value) const {
  for (const Translation* each = translation.get(); each != nullptr; each = each->enclosing.get()) {
    if (GraphAccess::NodeOf(value)->graph != each->from) continue;
    value = each->translate(value);
    RUNNEL_RETURN_IF_ERROR(value.status());
  }
  return builder->Import(value);
}

UsingScope::UsingScope(const Scope& scope)
    : scope_(scope), previous_(std::exchange(current_scope, &ScopeState::Of(scope_))) {}
UsingScope::~UsingScope() { current_scope = previous_; }
const ScopeState* UsingScope::Current() { return current_scope; }

std::shared_ptr<GraphBuilder> BuilderOf(const Operation& operation) {
  if (!operation.ok()) return nullptr;
  if (GraphAccess::IsEager(operation)) return EagerNodeOf(operation).builder.lock();
  return std::static_pointer_cast<GraphBuilder>(
      GraphAccess::NodeOf(operation)->graph->builder().lock());
}

}  // namespace runnel::internal
