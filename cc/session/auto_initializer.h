
#pragma once

#include <atomic>

#include "runnel/cc/graph/root_state.h"
#include "runnel/cc/variables/resource_store.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel::internal {

ResourceStore StoreOf(SessionBackend& backend, const RunControl& control);

// The handles of the variables and tables that running the node may write. A call may write any
// that it is given.
std::vector<const Node*> ResourcesWritten(const Node& target);

// The ops that an initializer stands for: those that it waits for if it is a NoOp, or else itself.
std::vector<const Node*> OpsOf(const Node& initializer);

// Whether running the op may write a variable that checkpoints hold.
bool WritesGlobalVariable(const Operation& operation);

// Runs each of a graph's initializers at most once for a session. Thread-safe.
class AutoInitializer {
 public:
  // Runs those that it has not come to yet, except any that would overwrite a variable's value
  // or a mutable table's contents.
  Status CatchUp(const RootState& model, SessionBackend& backend, std::span<const Endpoint> feeds,
                 std::span<const Tensor> values, const RunControl& control);

  // Says that so many, from the first, have run.
  void MarkDone(size_t count);

 private:
  std::atomic<size_t> done_ = 0;
};

}  // namespace runnel::internal
