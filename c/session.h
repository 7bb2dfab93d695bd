// A C session compiles each combination of feeds, fetches and targets from a graph of its own.
// They meet in one Session, which holds variables and tables by name.

#pragma once

#include <atomic>
#include <memory>

#include "runnel/c/graph.h"
#include "runnel/c/options.h"
#include "runnel/cc/session/session.h"
#include "runnel/core/base/recent_cache.h"

namespace runnel::c {

struct CompiledRun;

// With no variables yet.
StatusOr<Session> NewEmptySession(const SessionOptions& options);

}  // namespace runnel::c

struct TF_Session {
  TF_Session(const TF_Graph& its_graph, const runnel::Session& resources,
             const TF_SessionOptions* options)
      : graph(its_graph.state),
        session(resources),
        timeout_ms(options == nullptr ? 0 : options->config.timeout_ms) {}

  const std::shared_ptr<runnel::c::GraphState> graph;
  const runnel::Session session;
  const int64_t timeout_ms;
  std::atomic<bool> is_closed = false;
  // As many as a Session keeps. They must go before it does.
  runnel::RecentCache<runnel::c::CompiledRun> runs{64};
};
