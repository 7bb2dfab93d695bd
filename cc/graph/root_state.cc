#include "runnel/cc/graph/root_state.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/warning.h"

namespace runnel::internal {

bool NameTable::WasNumbered(const std::string& name) const {
  const size_t mark = name.rfind('_');
  int64_t number = 0;
  if (mark == std::string::npos || !absl::SimpleAtoi(name.substr(mark + 1), &number)) return false;
  const auto base = numbers_.find(name.substr(0, mark));
  return base != numbers_.end() && number > 0 && number <= base->second &&
         name.substr(mark + 1) == absl::StrCat(number);
}

std::string NameTable::Claim(const std::string& wanted) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = numbers_.emplace(wanted, 0);
  if (is_new && !WasNumbered(wanted)) return wanted;
  std::string name = wanted;
  while (numbers_.contains(name)) name = absl::StrCat(wanted, "_", ++entry->second);
  return name;
}

Status RootState::status() const {
  if (ok()) return OkStatus();
  const std::lock_guard lock(mutex_);
  return status_;
}

Status RootState::TakeStatus() {
  const std::lock_guard lock(mutex_);
  failed_ = false;
  failed_step_ = OkStatus();
  return std::exchange(status_, OkStatus());
}

void RootState::KeepFirstError(const Status& error) {
  if (error.ok()) return;
  const std::lock_guard lock(mutex_);
  if (status_.ok()) status_ = error;
  failed_ = true;
}

void RootState::NoteFailedStep(const Status& error) {
  const std::lock_guard lock(mutex_);
  if (!failed_step_.ok()) return;
  failed_step_ = error;
  Warn("a training step failed: " + error.ToString());
}

Status RootState::CheckNoStepFailed() const {
  const std::lock_guard lock(mutex_);
  return failed_step_.WithContext(
      "a training step failed, so the model is not as it was meant to be; to keep it all the same, "
      "first call TakeStatus() on the Scope");
}

void RootState::AddToCollection(std::string_view key, const Output& value) {
  const std::lock_guard lock(mutex_);
  collections_[std::string(key)].push_back(value);
}

std::vector<Output> RootState::GetCollection(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = collections_.find(key);
  return found == collections_.end() ? std::vector<Output>() : found->second;
}

void RootState::AddVariable(const Variable& variable) {
  const std::lock_guard lock(mutex_);
  variable_indices_[GraphAccess::NodeOf(variable.handle())] = variables_.size();
  variables_.push_back(variable);
  ++num_additions_;
}

std::optional<Variable> RootState::FindVariable(const Output& handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = variable_indices_.find(GraphAccess::NodeOf(handle));
  return found == variable_indices_.end() ? std::nullopt : std::optional(variables_[found->second]);
}

void RootState::AddEagerResource(const std::string& name, const Output& handle) {
  eager_resources_.Add(name, handle);
  ++num_additions_;
}

std::vector<Variable> RootState::variables() const {
  const std::lock_guard lock(mutex_);
  return variables_;
}

void RootState::AddInitializer(const Operation& initializer) {
  RUNNEL_DCHECK(initializer.ok() && !GraphAccess::IsEager(initializer));
  const std::lock_guard lock(mutex_);
  initializers_.push_back(initializer);
  num_initializers_ = initializers_.size();
}

std::vector<Operation> RootState::initializers() const {
  const std::lock_guard lock(mutex_);
  return initializers_;
}

}  // namespace runnel::internal
