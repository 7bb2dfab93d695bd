// What a Session is behind its target: something that runs parts of one graph.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/framework/run_control.h"
#include "runnel/core/graph/graph.h"

namespace runnel {

// Everything here belongs to the session's graph.
struct RunSignature {
  std::span<const Endpoint> feeds;
  std::span<const Endpoint> fetches;
  std::span<const Node* const> targets;
  // So many of the targets, from the first, finish before anything else has an effect or sees one.
  size_t leading_targets = 0;
};

class CompiledFunction;

class SessionBackend {
 public:
  virtual ~SessionBackend() = default;

  // The values suit the feeds in dtype and shape. Thread-safe.
  virtual StatusOr<std::vector<Tensor>> Run(const RunSignature& signature,
                                            std::span<const Tensor> values,
                                            const RunControl& control) = 0;
  // What runs the signature, for a caller that keeps it. It must not outlive the backend.
  virtual StatusOr<std::shared_ptr<const CompiledFunction>> Compile(
      const RunSignature& signature) = 0;
};

}  // namespace runnel
