// Which variables are frozen. That can change, unlike whether they are trainable.

#pragma once

#include <atomic>
#include <cstdint>

#include "runnel/cc/graph/output.h"

namespace runnel::internal {

// What a layer was last told. Of the switches that have been applied to a variable, the one that
// was set last decides, so it does not matter when the variable is made. Thread-safe.
class FreezeSwitch {
 public:
  void Set(bool frozen);
  // Does nothing before the first Set.
  void ApplyTo(const Output& handle) const;

 private:
  // Twice the number of the Set in the process, plus 1 if it froze.
  std::atomic<int64_t> setting_ = 0;
};

// False for what is no variable's handle.
bool IsFrozen(const Output& handle);

}  // namespace runnel::internal
