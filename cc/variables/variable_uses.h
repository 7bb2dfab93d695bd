// Finds out which variables a piece of the user's code reads or writes.

#pragma once

#include <mutex>
#include <unordered_set>
#include <vector>

#include "runnel/cc/variables/variable.h"

namespace runnel::internal {

// Thread-safe.
class VariableUses {
 public:
  // While it lives, the variables that this thread gives to ops are added to `uses`.
  class Recording {
   public:
    explicit Recording(VariableUses& uses);
    ~Recording();
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;

   private:
    friend class VariableUses;

    VariableUses& uses_;
    const Recording* const enclosing_;
  };

  static bool IsRecording();
  // Anything but the handle of a Variable is ignored.
  static void Note(const Output& value);

  // In the order of their first use.
  std::vector<Variable> variables() const;

 private:
  void Add(const Output& handle);

  mutable std::mutex mutex_;
  std::unordered_set<const Node*> handles_;
  std::vector<Variable> variables_;
};

}  // namespace runnel::internal
