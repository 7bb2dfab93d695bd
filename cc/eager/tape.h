// The history of eager ops that a GradientTape keeps.

#pragma once

#include <vector>

#include "runnel/cc/graph/graph_access.h"

namespace runnel::internal {

// Records the ops that run on the thread that made it, until it stops.
class Tape {
 public:
  explicit Tape(bool is_persistent);
  ~Tape() { Stop(); }
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // The newest that records on this thread, or null.
  static Tape* Innermost();
  // Adds an op to each that does.
  static void Record(TapeEntry entry);

  bool is_recording() const { return is_recording_; }
  // The ops, in order and with their inputs.
  const std::vector<Operation>& operations() const { return operations_; }
  // The same, to differentiate. Unless the tape is persistent, it stops and lets go of them.
  std::vector<Operation> Use();

 private:
  void Stop();

  const bool is_persistent_;
  bool is_recording_ = true;
  Tape* outer_;
  std::vector<Operation> operations_;
};

}  // namespace runnel::internal
