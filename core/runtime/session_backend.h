// What a Session is behind its target: something that runs parts of one graph.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/base/recent_cache.h"
#include "runnel/core/graph/graph.h"
#include "runnel/core/runtime/runnable.h"

namespace runnel {

// Everything here belongs to the session's graph.
struct RunSignature {
  std::span<const Endpoint> feeds;
  std::span<const Endpoint> fetches;
  std::span<const Node* const> targets;
  // So many of the targets, from the first, finish before anything else has an effect or sees one.
  size_t leading_targets = 0;
};

// Thread-safe. What it compiles must not be run after the backend is destroyed.
class SessionBackend {
 public:
  explicit SessionBackend(std::shared_ptr<const Graph> graph);
  virtual ~SessionBackend();

  // The values suit the feeds in dtype and shape.
  StatusOr<std::vector<Tensor>> Run(const RunSignature& signature, std::span<const Tensor> values,
                                    const RunControl& control);
  // What runs the signature. The last few are kept.
  StatusOr<std::shared_ptr<const Runnable>> Compile(const RunSignature& signature);
  // For a pruned function of any graph. It uses the session's resources, and is not kept.
  virtual StatusOr<std::shared_ptr<const Runnable>> CompileFunction(FunctionBody function) = 0;

  // Whether a run has failed because a server could not be reached or had forgotten the session.
  virtual bool has_lost_a_server() const { return false; }

 protected:
  // For a destructor, before what the compiled functions refer to goes.
  void ForgetSignatures();

 private:
  struct CompiledSignature;

  const std::shared_ptr<const Graph> graph_;
  std::unique_ptr<RecentCache<CompiledSignature>> signatures_;
};

}  // namespace runnel
