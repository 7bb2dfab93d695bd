
#pragma once

#include <span>

#include "runnel/core/base/recent_cache.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/graph/graph.h"

namespace runnel {

struct KernelHost;

// A lowered function, with a plan for each of the last few sets of argument shapes. Thread-safe.
class CompiledFunction {
 public:
  CompiledFunction(FunctionBody lowered, const KernelHost& host);
  ~CompiledFunction();

  // The arguments must suit the function in dtype and shape. No result is borrowed.
  Status Run(std::span<const Tensor> arguments, std::span<Tensor> results,
             const RunControl& control) const;

 private:
  struct PlanForShapes;

  const FunctionBody lowered_;
  const KernelHost& host_;
  mutable RecentCache<PlanForShapes> plans_;
};

}  // namespace runnel
