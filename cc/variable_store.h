#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runnel/core/runtime/session_backend.h"

namespace runnel::internal {

// The variables of a session, by their VarHandleOp nodes. It adds nothing to the session's graph,
// and fetches no handle, which a server could not give.
class VariableStore {
 public:
  using Handles = std::span<const Node* const>;

  explicit VariableStore(SessionBackend& backend, RunControl control = {})
      : backend_(backend), control_(std::move(control)) {}

  StatusOr<std::vector<bool>> AreInitialized(Handles handles) const;
  StatusOr<std::vector<Tensor>> Read(Handles handles) const;
  Status Assign(Handles handles, std::span<const Tensor> values) const;
  Status Destroy(Handles handles) const;

 private:
  StatusOr<std::vector<Tensor>> RunOnEach(std::string_view op_name, Handles handles,
                                          std::span<const Tensor> values = {}) const;

  SessionBackend& backend_;
  const RunControl control_;
};

}  // namespace runnel::internal
