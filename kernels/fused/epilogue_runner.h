// An epilogue has two stages. The post-ops are applied to a tile's sums in registers. The fused
// loop then runs on each part of the result as soon as that is stored, while it is still in cache.

#pragma once

#include "runnel/kernels/fused/fused_loop_runner.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

// An Epilogue made ready to run. Thread-safe.
class EpilogueRunner {
 public:
  // The epilogue must outlive it. It numbers the node's inputs from `first_input`.
  EpilogueRunner(const Epilogue& epilogue, int first_input);

  int64_t workspace_bytes() const { return fused_loop_ ? fused_loop_->workspace_bytes() : 0; }

  // Each thread calls this once in a run. It gives the PostOps of the whole result.
  simd::PostOps Begin(const KernelContext& ctx, void* workspace) const;
  // Runs the fused loop, if there is one, on a finished part of the result.
  void Run(const FusedLoopRunner::Region& region, void* workspace) const {
    if (fused_loop_) fused_loop_->Run(region, workspace);
  }
  // Multiplies, and runs the whole epilogue. `matmul.c` is `offset` elements into a result with
  // rows of `columns`. The workspace is followed by the matmul's scratch.
  void Multiply(const simd::GemmTiles& tiles, simd::FloatMatMul matmul, const simd::PostOps& whole,
                int64_t offset, int64_t columns, void* workspace) const;

 private:
  const Epilogue& epilogue_;
  int first_input_;
  std::optional<FusedLoopRunner> fused_loop_;
};

}  // namespace runnel::fused
