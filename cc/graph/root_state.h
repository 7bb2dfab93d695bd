// What all the scopes of one root share.

#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runnel/cc/eager/eager_resources.h"
#include "runnel/cc/variables/guests.h"
#include "runnel/cc/variables/job_state.h"
#include "runnel/cc/variables/variable.h"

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
class RootState {
 public:
  explicit RootState(int64_t seed = 0) : seed_(seed) {}

  int64_t seed() const { return seed_; }

  bool ok() const { return !failed_; }
  Status status() const;
  Status TakeStatus();
  void KeepFirstError(const Status& error);

  // Counts the calls of optimizers.
  void NoteStep() { ++num_steps_; }
  int64_t num_steps() const { return num_steps_; }
  // For a step that was to run at once. A training loop seldom looks at what a step returns, so the
  // first failure is printed, and nothing is saved or exported until the status has been taken.
  void NoteFailedStep(const Status& error);
  Status CheckNoStepFailed() const;

  std::string UniqueNodeName(const std::string& wanted) { return node_names_.Claim(wanted); }

  void AddToCollection(std::string_view key, const Output& value);
  std::vector<Output> GetCollection(std::string_view key) const;

  void AddVariable(const Variable& variable);
  std::vector<Variable> variables() const;
  std::optional<Variable> FindVariable(const Output& handle) const;

  void AddEagerResource(const std::string& name, const Output& handle);
  EagerResources& eager_resources() { return eager_resources_; }
  // It grows with each variable and each of those.
  size_t num_additions() const { return num_additions_; }

  void AddInitializer(const Operation& initializer);
  std::vector<Operation> initializers() const;
  size_t num_initializers() const { return num_initializers_; }

  // Only those of a root are used.
  JobState& job_state() { return job_state_; }
  Guests& guests() { return guests_; }

 private:
  const int64_t seed_;
  mutable std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  Status status_;
  std::atomic<int64_t> num_steps_ = 0;
  Status failed_step_;
  NameTable node_names_;
  std::map<std::string, std::vector<Output>, std::less<>> collections_;
  std::vector<Variable> variables_;
  std::unordered_map<const Node*, size_t> variable_indices_;
  EagerResources eager_resources_;
  std::atomic<size_t> num_additions_ = 0;
  std::vector<Operation> initializers_;
  std::atomic<size_t> num_initializers_ = 0;
  JobState job_state_;
  Guests guests_;
};

}  // namespace runnel::internal
