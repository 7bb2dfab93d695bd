// What a Session runs.

#pragma once

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/session/session.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/cc/variables/resource_store.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel::internal {

struct SessionAccess {
  static const std::shared_ptr<const Graph>& GraphOf(const Session& session);
  static RootState& RootStateOf(const Session& session);
  static SessionBackend& BackendOf(const Session& session);
  // For tests that watch what is run. No run may be under way.
  static void SwapBackend(const Session& session, std::unique_ptr<SessionBackend>& backend);
  static StatusOr<Endpoint> ResolveFeed(const Session& session, const ValueRef& value);
  static StatusOr<Endpoint> Resolve(const Session& session, const ValueRef& value);
  static StatusOr<const Node*> Resolve(const Session& session, const NodeRef& node);
  // What SessionOptions::auto_initialize asks for before a run with these feeds.
  static Status AutoInitialize(const Session& session, std::span<const Endpoint> feeds,
                               std::span<const Tensor> values, const RunControl& control);
  // Runs an op that initializes, less what would overwrite the values that `preserve` covers.
  static Status RunInitOp(const Session& session, const Operation& init_op, Preserve preserve,
                          const std::vector<Feed>& feeds = {}, Duration timeout = kForever);
  // The session must outlive it.
  static ResourceStore StoreOf(const Session& session, const RunControl& control = {});
};

}  // namespace runnel::internal
