// The host's part of a claimed node: the post-ops that the provider left, and the fused loop. It
// runs on each block that the provider hands over, while that is in cache.

#pragma once

#include <atomic>
#include <optional>

#include "runnel/kernels/fused/claimed_params.h"
#include "runnel/kernels/fused/fused_loop_runner.h"
#include "runnel/kernels/simd/block_steps.h"

namespace runnel::fused {

// Thread-safe.
class BlockFinisher {
 public:
  class Run;

  // The params must outlive it.
  BlockFinisher(const ClaimedParams& params, int workers);

  int64_t scratch_bytes() const { return workers_ * workspace_bytes_; }

 private:
  const Offer& offer_;
  int claimed_post_ops_;
  int workers_;
  // c, or attention's scores.
  int64_t matmuls_ = 1;
  ResultSize size_ = {};
  int64_t row_stride_ = 0;
  std::optional<FusedLoopRunner> fused_loop_;
  int64_t workspace_bytes_ = 0;
};

// For one run of the node. Its workers may call Finish at the same time.
class BlockFinisher::Run {
 public:
  Run(const BlockFinisher& finisher, const KernelContext& ctx, char* scratch);

  void Finish(int worker, const RunnelBlock& block);
  // An error if the provider has broken the rules.
  Status Check() const;

 private:
  // No offer has more post-ops than this, with a round trip counted twice.
  static constexpr int kMostSteps = 16;

  void AddSteps(const KernelContext& ctx, const RunnelPostOp& post_op);
  bool IsValid(int worker, const RunnelBlock& block) const;

  const BlockFinisher& finisher_;
  char* const scratch_;
  // Null for attention, whose scores stay where they are.
  char* result_ = nullptr;
  std::array<simd::BlockStep, kMostSteps> steps_;
  size_t num_steps_ = 0;
  // Before the fused loop, and after it if the result is then quantized.
  simd::BlockSteps before_;
  simd::BlockSteps after_ = {.to = simd::BlockSteps::kByte};
  std::atomic<int64_t> finished_elements_ = 0;
  std::atomic<bool> has_invalid_block_ = false;
};

}  // namespace runnel::fused
