// The session that runs in this process.

#pragma once

#include <memory>

#include "runnel/core/runtime/resource_manager.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel {

struct LocalSessionOptions {
  int thread_limit = 0;
  bool use_plugins = true;
  bool optimize = true;
  std::vector<std::string> readable_folders;
  std::shared_ptr<ResourceManager> shared_resources;
};

std::unique_ptr<SessionBackend> NewLocalSession(std::shared_ptr<const Graph> graph,
                                                LocalSessionOptions options);

}  // namespace runnel
