#include "runnel/cc/eager/tape.h"

#include <utility>

#include "runnel/core/base/dcheck.h"

namespace runnel::internal {
namespace {

constinit thread_local Tape* innermost = nullptr;

}  // namespace

Tape::Tape(bool is_persistent)
    : is_persistent_(is_persistent), outer_(std::exchange(innermost, this)) {}

Tape* Tape::Innermost() { return innermost; }

void Tape::Record(TapeEntry entry) {
  RUNNEL_DCHECK(GraphAccess::IsEager(entry.operation));
  const Node* node = GraphAccess::NodeOf(entry.operation);
  const Operation recorded =
      GraphAccess::Recorded(std::make_shared<TapeEntry>(std::move(entry)), node);
  for (Tape* tape = innermost; tape != nullptr; tape = tape->outer_)
    tape->operations_.push_back(recorded);
}

std::vector<Operation> Tape::Use() {
  if (is_persistent_) return operations_;
  Stop();
  return std::move(operations_);
}

void Tape::Stop() {
  is_recording_ = false;
  Tape** link = &innermost;
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link != nullptr) *link = outer_;
}

}  // namespace runnel::internal
