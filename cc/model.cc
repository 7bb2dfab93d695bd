#include "runnel/cc/model.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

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
  if (error.ok()) return;
  const std::lock_guard lock(mutex_);
  if (status_.ok()) status_ = error;
  failed_ = true;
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

void Model::AddInitializer(const Operation& initializer) {
  const std::lock_guard lock(mutex_);
  initializers_.push_back(initializer);
  num_initializers_ = initializers_.size();
}

std::vector<Operation> Model::initializers() const {
  const std::lock_guard lock(mutex_);
  return initializers_;
}

void Model::SetAwaitingValues(std::map<std::string, Tensor> values) {
  const std::lock_guard lock(mutex_);
  awaiting_values_ = std::move(values);
}

std::map<std::string, Tensor> Model::awaiting_values() const {
  const std::lock_guard lock(mutex_);
  return awaiting_values_;
}

Tensor Model::TakeAwaitingValue(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto entry = awaiting_values_.extract(name);
  return entry ? entry.mapped() : Tensor();
}

}  // namespace runnel::internal
