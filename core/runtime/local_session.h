// The session that runs in this process.

#pragma once

#include <memory>

#include "runnel/core/runtime/host.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel {

std::unique_ptr<SessionBackend> NewLocalSession(std::shared_ptr<const Graph> graph,
                                                HostOptions options);

}  // namespace runnel
