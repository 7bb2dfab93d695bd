
#pragma once

#include <span>

#include "runnel/core/base/function_ref.h"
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
  // The same, but a result that fits its destination may be computed there, and any may be
  // borrowed.
  Status RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                 std::span<const std::span<std::byte>> destinations,
                 const RunControl& control) const;
  // Makes the plan for arguments of these shapes, and computes its weights.
  Status WarmUp(std::span<const Shape> shapes) const;

 private:
  struct PlanForShapes;

  StatusOr<std::shared_ptr<const PlanForShapes>> PlanFor(
      FunctionRef<const Shape&(size_t argument)> shape_of) const;

  const FunctionBody lowered_;
  const KernelHost& host_;
  mutable RecentCache<PlanForShapes> plans_;
};

}  // namespace runnel
