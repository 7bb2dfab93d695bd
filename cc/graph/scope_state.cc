#include "runnel/cc/graph/scope_state.h"

#include "runnel/cc/eager/eager_node.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/dcheck.h"

namespace runnel::internal {
namespace {

constinit thread_local const ScopeState* current_scope = nullptr;
constinit thread_local const ScopeState* current_trace = nullptr;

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

GraphBuilder& ScopeState::RootBuilder() const { return *Outermost(builder); }

StatusOr<Output> ScopeState::Import(Output value) const {
  RUNNEL_DCHECK(value.ok());
  for (const Translation* each = translation.get(); each != nullptr; each = each->enclosing.get()) {
    if (GraphAccess::NodeOf(value)->graph != each->from) continue;
    value = each->translate(value);
    RUNNEL_RETURN_IF_ERROR(value.status());
  }
  return builder->Import(value);
}

UsingScope::UsingScope(const Scope& scope)
    : scope_(scope),
      previous_(std::exchange(current_scope, &ScopeState::Of(scope_))),
      previous_trace_(current_trace) {
  if (current_scope->function_variables != nullptr) current_trace = current_scope;
}

UsingScope::UsingScope(const Scope& root, Outside) : UsingScope(root) { current_trace = nullptr; }

UsingScope::~UsingScope() {
  // They nest, and end on the thread where they began.
  RUNNEL_DCHECK(current_scope == &ScopeState::Of(scope_));
  current_scope = previous_;
  current_trace = previous_trace_;
}

const ScopeState* UsingScope::Current() { return current_scope; }

const ScopeState* UsingScope::TraceInside(const GraphBuilder& scope) {
  if (current_trace == nullptr) return nullptr;
  return scope.eager() != nullptr || &current_trace->RootBuilder() == &scope ? current_trace
                                                                             : nullptr;
}

Operation FailWith(const ScopeState& scope, const Status& error) {
  RUNNEL_DCHECK(!error.ok());
  scope.root_state->KeepFirstError(error);
  return GraphAccess::Failed(error);
}

std::shared_ptr<GraphBuilder> BuilderOf(const Operation& operation) {
  if (!operation.ok()) return nullptr;
  if (GraphAccess::IsEager(operation)) return EagerNodeOf(operation).builder.lock();
  return std::static_pointer_cast<GraphBuilder>(
      GraphAccess::NodeOf(operation)->graph->builder().lock());
}

}  // namespace runnel::internal
