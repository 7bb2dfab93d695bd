// The direct method, for what Winograd's leaves in doubt. Its transforms mix the values of a tile,
// so one that is huge or not finite reaches results that do not depend on it.

#pragma once

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"
#include "runnel/kernels/simd/chunked_products.h"

namespace runnel::fused {

// Computes single pixels of a convolution again.
class PixelRepair {
 public:
  // As many as are worth one pass over the filter.
  static constexpr int64_t kMostPixels = 48;

  // The params must outlive it.
  PixelRepair(const ConvolutionParams& params, const simd::GemmTiles& packed_for)
      : params_(params), tiles_(packed_for) {}

  // A multiple of 64.
  int64_t workspace_bytes() const;

  // Pixels are counted through the batch. One that sees a NaN is NaN by either method.
  bool SeesNaN(const KernelContext& ctx, int64_t pixel) const;
  // `panels` are of the filter as a matrix [taps x in, out]. The channels begin a panel, and
  // the post-ops begin with them.
  void Compute(const KernelContext& ctx, const float* panels, std::span<const int64_t> pixels,
               IndexRange channels, const simd::PostOps& post_ops, void* workspace) const;

 private:
  const ConvolutionParams& params_;
  const simd::GemmTiles& tiles_;
};

// Checks the gradient of a filter, and computes again what belongs to input channels in doubt.
class FilterGradientRepair {
 public:
  // The params must outlive it.
  FilterGradientRepair(const FilterGradientParams& params, int tasks);

  // The scratch begins with the transformed gradient.
  int64_t scratch_bytes(const simd::RowMajorMatrices& transformed) const;
  void Run(const KernelContext& ctx, const simd::RowMajorMatrices& transformed) const;

 private:
  // The patches of so many pixels are copied out for each matmul.
  static constexpr int64_t kBlockPixels = 192;

  int64_t task_floats() const;
  // Writes their numbers to `channels`.
  std::span<const int64_t> ChannelsInDoubt(const KernelContext& ctx,
                                           const simd::RowMajorMatrices& transformed,
                                           int64_t* channels) const;
  void Sum(const KernelContext& ctx, std::span<const int64_t> channels, IndexRange pixels,
           float* sums) const;

  const FilterGradientParams& params_;
  int64_t in_;
  int64_t out_;
  int tasks_;
};

}  // namespace runnel::fused
