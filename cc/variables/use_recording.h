// Tells an observer of each variable that its thread gives to an op.

#pragma once

#include <functional>

#include "runnel/cc/graph/output.h"

namespace runnel::internal {

// It records for as long as it lives. Recordings nest, and each is told of every use.
class UseRecording {
 public:
  explicit UseRecording(std::function<void(const Output& handle)> on_use);
  ~UseRecording();
  UseRecording(const UseRecording&) = delete;
  UseRecording& operator=(const UseRecording&) = delete;

  // Whether this thread has any.
  static bool IsActive();
  // Anything but the handle of a variable is ignored.
  static void Note(const Output& value);

 private:
  const std::function<void(const Output& handle)> on_use_;
  const UseRecording* const enclosing_;
};

}  // namespace runnel::internal
