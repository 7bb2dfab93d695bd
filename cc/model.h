// What all the scopes of one root share.

#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runnel/cc/variable.h"

namespace runnel::internal {

// Hands out each name once. It grows with the names asked for, not with how often. Thread-safe.
class NameTable {
 public:
  // `wanted`, or failing that, it with a number: "wanted_1".
  std::string Claim(const std::string& wanted);

 private:
  bool WasNumbered(const std::string& name) const;

  std::mutex mutex_;
  // For each name that was asked for, the last number that was put after it.
  std::unordered_map<std::string, int64_t> numbers_;
};

// The scopes of branches and loops share it too, but not those of a traced Function. Thread-safe.
class Model {
 public:
  explicit Model(int64_t seed = 0) : seed_(seed) {}

  int64_t seed() const { return seed_; }

  bool ok() const { return !failed_; }
  Status status() const;
  Status TakeStatus();
  void KeepFirstError(const Status& error);

  std::string UniqueNodeName(const std::string& wanted) { return node_names_.Claim(wanted); }

  void AddToCollection(std::string_view key, const Output& value);
  std::vector<Output> GetCollection(std::string_view key) const;

  void AddVariable(const Variable& variable);
  std::vector<Variable> variables() const;

  void AddInitializer(const Operation& initializer);
  std::vector<Operation> initializers() const;
  size_t num_initializers() const { return num_initializers_; }

  // Values that a checkpoint had for eager variables that do not exist yet, by name.
  void SetAwaitingValues(std::map<std::string, Tensor> values);
  std::map<std::string, Tensor> awaiting_values() const;
  // Without a value if there is none.
  Tensor TakeAwaitingValue(const std::string& name);

 private:
  const int64_t seed_;
  mutable std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  Status status_;
  NameTable node_names_;
  std::map<std::string, std::vector<Output>, std::less<>> collections_;
  std::vector<Variable> variables_;
  std::vector<Operation> initializers_;
  std::atomic<size_t> num_initializers_ = 0;
  std::map<std::string, Tensor> awaiting_values_;
};

}  // namespace runnel::internal
