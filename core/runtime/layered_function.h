// Plans a model's repeated layer once for each set of shapes, instead of once for each repeat.
//
// The function is cut into stages (core/graph/stages.h). Those that are alike share one function,
// whose weights are placeholders. Its plan runs once for each of them, with that stage's weights.
// The passes see an ordinary function, so a plan is right for any shapes and wherever the cuts are.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runnel/core/runtime/executor.h"

namespace runnel {

class LayeredPlan;
class SharedStage;
struct Stage;

// Thread-safe.
class LayeredFunction {
 public:
  ~LayeredFunction();

  // Null unless the function repeats itself, and can be cut so that for the arguments of `exemplar`
  // it has the very steps of that plan. So the cuts cost no fusion.
  static std::unique_ptr<const LayeredFunction> Find(const FunctionBody& lowered,
                                                     std::span<const ValueInfo> arguments,
                                                     const Plan& exemplar, const KernelHost& host);

  // The plan must not outlive this.
  StatusOr<std::unique_ptr<const LayeredPlan>> PlanFor(std::span<const ValueInfo> arguments) const;

 private:
  friend class LayeredPlan;
  struct Call;

  LayeredFunction(const FunctionBody& function, const std::vector<Stage>& stages,
                  const KernelHost& host);

  const KernelHost& host_;
  std::vector<std::unique_ptr<SharedStage>> shared_stages_;
  std::vector<Call> calls_;
  // The arguments are the first values, and the outputs of each call follow.
  int num_values_ = 0;
  std::vector<int> results_;
};

// Thread-safe.
class LayeredPlan {
 public:
  // As Executor::Run.
  Status Run(std::span<const Tensor> arguments, std::span<Tensor> results,
             const RunControl& control) const;

  // An estimate of the memory that it alone holds.
  int64_t bytes() const { return bytes_; }

 private:
  friend class LayeredFunction;

  struct PlannedCall {
    std::shared_ptr<const Executor> executor;
    // Null for a stage that is like no other.
    std::shared_ptr<const WeightSet> weights;
  };

  explicit LayeredPlan(const LayeredFunction& function) : function_(function) {}

  const LayeredFunction& function_;
  std::vector<PlannedCall> calls_;
  int64_t bytes_ = 0;
};

}  // namespace runnel
