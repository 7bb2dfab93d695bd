// A function that plans itself for each new set of argument shapes.

#pragma once

#include <memory>
#include <span>

#include "runnel/core/graph/graph.h"
#include "runnel/core/runtime/runnable.h"

namespace runnel {

struct KernelHost;

// A lowered function, and its plans. A plan's key is the arguments' shapes, and the values of the
// small ones that decide shapes. If its layers repeat, only the first key and those that dominate
// get a *full plan*; for the others each kind of layer is planned once (layered_function.h).
//
// Thread-safe.
class CompiledFunction final : public Runnable {
 public:
  CompiledFunction(FunctionBody lowered, const KernelHost& host);
  ~CompiledFunction() override;

  Status RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                 std::span<const std::span<std::byte>> destinations,
                 const RunControl& control) const override;
  // Makes the full plan, and computes its weights.
  Status WarmUp(std::span<const Shape> shapes) const override;

 private:
  class Plans;

  const std::unique_ptr<Plans> plans_;
};

StatusOr<std::shared_ptr<const Runnable>> LowerAndCompile(FunctionBody pruned,
                                                          const KernelHost& host);

}  // namespace runnel
