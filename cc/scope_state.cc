#include "runnel/cc/scope_state.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel::internal {

Status Model::status() const {
  if (ok()) return OkStatus();
  const std::lock_guard lock(mutex_);
  return status_;
}

Status Model::TakeStatus() {
  const std::lock_guard lock(mutex_);
  failed_ = false;
  return std::exchange(status_, OkStatus());
}

void Model::KeepFirstError(const Status& error) {
  const std::lock_guard lock(mutex_);
  if (status_.ok()) status_ = error;
  failed_ = !status_.ok();
}

std::string Model::Claim(Names& names, const std::string& wanted) {
  const std::lock_guard lock(mutex_);
  std::string name = wanted;
  while (!names.emplace(name, 0).second) name = absl::StrCat(wanted, "_", ++names[wanted]);
  return name;
}

std::string Model::UniqueNodeName(const std::string& wanted) { return Claim(node_names_, wanted); }
std::string Model::UniqueScopeName(const std::string& wanted) {
  return Claim(scope_names_, wanted);
}

void Model::AddToCollection(std::string_view key, const Output& value) {
  const std::lock_guard lock(mutex_);
  collections_[std::string(key)].push_back(value);
}

std::vector<Output> Model::GetCollection(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = collections_.find(key);
  return found == collections_.end() ? std::vector<Output>() : found->second;
}

void Model::AddVariable(const Variable& variable) {
  const std::lock_guard lock(mutex_);
  variables_.push_back(variable);
}

std::vector<Variable> Model::variables() const {
  const std::lock_guard lock(mutex_);
  return variables_;
}

StatusOr<Endpoint> GraphBuilder::Import(Endpoint value) {
  if (value.node->graph == graph_.get()) return value;
  if (parent_ == nullptr) {
    return InvalidArgument("'", value.name(),
                           "' belongs to another graph, or to the inside of a loop");
  }
  RUNNEL_ASSIGN_OR_RETURN(const Endpoint outer, parent_->Import(value));
  // A copy of a constant lets shape functions inside see its value.
  if (outer.node->is_constant() && outer.node->control_inputs.empty()) {
    return graph_->AddConstant(outer.name(), outer.info().constant);
  }
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find(captures_, outer, &Capture::outer);
  if (known != captures_.end()) return known->argument;
  captures_.push_back({outer, graph_->AddArgument(outer.name(), outer.info().WithoutValue())});
  return captures_.back().argument;
}

std::vector<GraphBuilder::Capture> GraphBuilder::captures() const {
  const std::lock_guard lock(mutex_);
  return captures_;
}

Scope ScopeState::Root() const {
  std::shared_ptr<GraphBuilder> outermost = builder;
  while (outermost->parent() != nullptr) outermost = outermost->parent();
  return ScopeState{.model = model, .builder = outermost, .location = location}.ToScope();
}

}  // namespace runnel::internal
