// The variables that a piece of the user's code has read or written, as a UseRecording tells them.

#pragma once

#include <mutex>
#include <unordered_set>
#include <vector>

#include "runnel/cc/variables/variable.h"

namespace runnel::internal {

// Thread-safe.
class VariableUses {
 public:
  // A handle that is no Variable's, or that is known already, is ignored.
  void Add(const Output& handle);

  // In the order of their first use.
  std::vector<Variable> variables() const;

 private:
  mutable std::mutex mutex_;
  std::unordered_set<const Node*> handles_;
  std::vector<Variable> variables_;
};

}  // namespace runnel::internal
