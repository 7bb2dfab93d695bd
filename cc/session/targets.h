// Finds what a session's target names.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runnel/cc/session/session_options.h"
#include "runnel/core/distributed/worker.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel::internal {

inline constexpr std::string_view kLocalScheme = "local://";

// A server of this process has one or the other.
struct OwnServer {
  std::shared_ptr<ResourceManager> resources = {};
  std::shared_ptr<const cluster::Worker> worker = {};
};

void PublishTarget(const std::string& target, OwnServer server);
void WithdrawTarget(const std::string& target);

StatusOr<std::unique_ptr<SessionBackend>> ConnectToTarget(std::shared_ptr<const Graph> graph,
                                                          int64_t seed,
                                                          const SessionOptions& options);

}  // namespace runnel::internal
