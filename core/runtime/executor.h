// Runs a plan.

#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runnel/core/framework/run_control.h"
#include "runnel/core/runtime/plan.h"
#include "runnel/core/runtime/weights.h"

namespace runnel {

// Runs one plan, on the calling thread, with parallelism inside the kernels. Thread-safe: each run
// has its own slots and arena.
class Executor {
 public:
  Executor(Plan plan, const KernelHost& host);
  ~Executor();

  // The arguments must be as planned. A result is borrowed only if it views a borrowed argument, or
  // if it was computed into its `destinations`, which may be empty, and must overlap nothing.
  Status Run(std::span<const Tensor> arguments, std::span<Tensor> results,
             const RunControl& control,
             std::span<const std::span<std::byte>> destinations = {}) const;
  // The same, moving from the arguments, so that a list among them can be changed in place. The
  // results may be stored over them. `weights` may stand in for the plan's own, one for one.
  Status Consume(std::span<Tensor> arguments, std::span<Tensor> results, const RunControl& control,
                 const WeightSet* weights = nullptr) const;
  // Does what a first run does before its first step.
  Status WarmUp() const;

  const Plan& plan() const { return plan_; }
  // An estimate of what it holds between runs, apart from weights.
  int64_t bytes() const;

 private:
  struct Frame;

  std::unique_ptr<Frame> TakeFrame() const;
  Status BindArena(Frame& frame) const;
  Status BindWeights(Frame& frame, const RunControl& control) const;
  void BindDestinations(Frame& frame, std::span<const std::span<std::byte>> destinations) const;
  Status RunFrame(std::unique_ptr<Frame> frame, std::span<Tensor> results,
                  const RunControl& control) const;
  Status RunSteps(Frame& frame, const RunControl& control) const;
  Status CollectResults(const Frame& frame, std::span<Tensor> results) const;
  void ReturnFrame(std::unique_ptr<Frame> frame) const;

  const Plan plan_;
  const KernelHost host_;
  const WeightSet weights_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Frame>> idle_frames_;
};

}  // namespace runnel
