// What a Session runs.

#pragma once

#include "runnel/cc/scope_state.h"
#include "runnel/cc/session.h"

namespace runnel::internal {

struct SessionAccess {
  static const std::shared_ptr<const Graph>& GraphOf(const Session& session);
  static const Model& ModelOf(const Session& session);
  // A run that gives variables their values, so that nothing is initialized for it.
  static Status Restore(const Session& session, const RunRequest& request);
};

}  // namespace runnel::internal
