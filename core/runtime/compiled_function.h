// A function that plans itself for each new set of argument shapes.

#pragma once

#include <span>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/base/recent_cache.h"
#include "runnel/core/graph/graph.h"
#include "runnel/core/runtime/runnable.h"

namespace runnel {

struct KernelHost;

// A lowered function, with a plan for each of the last few sets of argument shapes. Thread-safe.
class CompiledFunction final : public Runnable {
 public:
  CompiledFunction(FunctionBody lowered, const KernelHost& host);
  ~CompiledFunction() override;

  Status RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                 std::span<const std::span<std::byte>> destinations,
                 const RunControl& control) const override;
  // Makes the plan, and computes its weights.
  Status WarmUp(std::span<const Shape> shapes) const override;

 private:
  struct PlanForShapes;

  StatusOr<std::shared_ptr<const PlanForShapes>> PlanFor(
      FunctionRef<const Shape&(size_t argument)> shape_of) const;

  const FunctionBody lowered_;
  const KernelHost& host_;
  mutable RecentCache<PlanForShapes> plans_;
};

StatusOr<std::shared_ptr<const Runnable>> LowerAndCompile(FunctionBody pruned,
                                                          const KernelHost& host);

}  // namespace runnel
