#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runnel/core/framework/run_control.h"
#include "runnel/core/runtime/plan.h"

namespace runnel {

// Runs one plan, on the calling thread, with parallelism inside the kernels. Thread-safe: each run
// has its own slots and arena.
class Executor {
 public:
  Executor(Plan plan, const KernelHost& host);
  ~Executor();

  // The arguments must be as planned. A result is borrowed only if it views a borrowed argument.
  Status Run(std::span<const Tensor> arguments, std::span<Tensor> results,
             const RunControl& control) const;

  // The same, moving from the arguments, so that a list among them can be changed in place. The
  // results may be stored over them.
  Status Consume(std::span<Tensor> arguments, std::span<Tensor> results,
                 const RunControl& control) const;

 private:
  struct Frame;

  std::unique_ptr<Frame> TakeFrame() const;
  Status BindArena(Frame& frame) const;
  Status RunFrame(std::unique_ptr<Frame> frame, std::span<Tensor> results,
                  const RunControl& control) const;
  Status RunSteps(Frame& frame, const RunControl& control) const;
  void ReturnFrame(std::unique_ptr<Frame> frame) const;

  const Plan plan_;
  const KernelHost host_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Frame>> idle_frames_;
};

}  // namespace runnel
