// All that Int8Params says about sums. The microkernels multiply bytes as they are, and leave their
// sums in a buffer that stays in the first-level cache. The zero points are made up for here, as
//
//   sum((a - az) * (b - bz)) = sum(a * b) - az * sum(b) - bz * sum(a - az).
//
// By then an int8 a has been flipped into a uint8, and a uint8 b into an int8.

#pragma once

#include "runnel/kernels/fused/fused_loop_runner.h"
#include "runnel/kernels/fused/int8_params.h"
#include "runnel/kernels/simd/int8_rows.h"

namespace runnel::fused {

// Thread-safe.
class Int8Epilogue {
 public:
  // Of the buffer of sums, which then takes 12 KiB. Every microkernel's strips divide it.
  static constexpr int64_t kRows = 48;

  // The params must outlive it.
  Int8Epilogue(const PrepareContext& ctx, const Int8Params& params);

  DType b_dtype() const { return b_dtype_; }
  uint8_t a_flip() const { return a_flip_; }
  const simd::Int8Rows& loops() const { return loops_; }
  // A multiple of 64.
  int64_t workspace_bytes() const {
    return kSumsBytes + (fused_loop_ ? fused_loop_->workspace_bytes() : 0);
  }

  // What one thread has for the length of a run.
  class Task {
   public:
    Task(const Int8Epilogue& epilogue, const KernelContext& ctx, void* workspace);

    // Flipped.
    uint8_t a_zero_point() const { return a_zero_point_; }
    int32_t* sums() const { return sums_; }

    // Chooses up to a band's columns. Returns whether any of them has a zero point.
    bool SetColumns(IndexRange columns);
    const int32_t* b_zero_points() const { return b_zero_points_.data(); }
    // Comes next, with the sums of b's columns.
    void SetColumnSums(const int32_t* sums);

    // Rows of these columns begin `offset` elements into the result.
    void PlanFetches(int64_t offset, int64_t row_stride, simd::Int8Block& block) const;
    void Store(int64_t rows, int64_t offset, int64_t row_stride);

   private:
    const Int8Epilogue& epilogue_;
    const KernelContext& ctx_;
    int32_t* sums_;
    void* workspace_;
    char* result_;
    const char* residual_ = nullptr;
    uint8_t a_zero_point_;
    simd::PostOps whole_ = {};
    std::optional<simd::ByteScale> result_scale_;
    IndexRange columns_ = {};
    simd::Int8PostOps post_ops_ = {};
    alignas(64) std::array<int32_t, simd::kBandColumns> b_zero_points_ = {};
    alignas(64) std::array<int32_t, simd::kBandColumns> offsets_ = {};
    alignas(64) std::array<float, simd::kBandColumns> scales_ = {};
  };

 private:
  static constexpr int64_t kSumsBytes = kRows * simd::kBandColumns * sizeof(int32_t);

  int64_t result_bytes() const { return params_.result ? 1 : 4; }
  int64_t residual_bytes() const { return params_.residual ? 1 : 4; }

  const Int8Params& params_;
  const simd::Int8Rows& loops_ = simd::GetInt8Rows();
  std::optional<FusedLoopRunner> fused_loop_;
  DType b_dtype_;
  uint8_t a_flip_;
  bool stores_integers_;
  int64_t columns_;
};

}  // namespace runnel::fused
