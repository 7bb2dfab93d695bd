// The session that runs on the servers of a cluster. It splits each function, has each task run its
// part, and carries what they send each other. So servers never call anyone.

#pragma once

#include <memory>
#include <string>

#include "runnel/core/distributed/worker.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel::cluster {

struct ClusterSessionOptions {
  // Of the task where nodes run that ask for no other.
  std::string address;
  // Set if that task is in this process.
  std::shared_ptr<const Worker> worker;
  SessionSettings settings;
  ConnectionOptions connection;
};

// It connects to that task now, and to each other when a run first needs it.
StatusOr<std::unique_ptr<SessionBackend>> NewClusterSession(std::shared_ptr<const Graph> graph,
                                                            const ClusterSessionOptions& options);

}  // namespace runnel::cluster
