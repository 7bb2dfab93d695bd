// The training workloads that peers/README.md describes, built with the public API.

#pragma once

#include <string>
#include <vector>

#include "runnel/runnel.h"

namespace runnel::benchmarks {

struct Workload {
  // The batch, which every step is fed.
  std::vector<Feed> feeds;
  Output loss;
  Operation step;
};

// "mlp", "cnn", "resnet20" or "transformer". Another name fails the scope.
Workload BuildWorkload(const Scope& scope, const std::string& name);

}  // namespace runnel::benchmarks
