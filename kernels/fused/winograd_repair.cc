#include "runnel/kernels/fused/winograd_repair.h"

#include <cmath>
#include <numeric>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/winograd_filter.h"
#include "runnel/kernels/nn/patches.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

constexpr int64_t kTaps = WinogradFilter::kTaps;
constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLineFloats = kAlignment / kFloatBytes;

using Patch = std::array<int64_t, kTaps>;

// The input pixel under each tap, or kPadding.
Patch PatchAt(const Window& window, const OutputPixel& at) {
  Patch patch = {};
  ForEachTap(window, at, /*joins=*/false,
             [&](int64_t tap, int64_t pixel, int64_t /*count*/) { patch[tap] = pixel; });
  return patch;
}

}  // namespace

int64_t PixelRepair::workspace_bytes() const {
  const Window& window = params_.window;
  return RoundUp(kMostPixels * (window.in_channels + 2 * window.out_channels) * kFloatBytes,
                 kAlignment);
}

bool PixelRepair::SeesNaN(const KernelContext& ctx, int64_t pixel) const {
  const Window& window = params_.window;
  const auto* const images = static_cast<const float*>(ctx.input(0).data());
  return std::ranges::any_of(PatchAt(window, {window, pixel}), [&](int64_t input) {
    return input != kPadding &&
           params_.winograd->has_nan(images + input * window.in_channels, window.in_channels);
  });
}

// One matmul for each tap and panel, from the input pixels under that tap.
void PixelRepair::Compute(const KernelContext& ctx, const float* panels,
                          std::span<const int64_t> pixels, IndexRange channels,
                          const simd::PostOps& post_ops, void* workspace) const {
  const Window& window = params_.window;
  const int64_t k = window.in_channels;
  const int64_t n = channels.size();
  const int64_t count = std::ssize(pixels);
  RUNNEL_DCHECK(count <= kMostPixels);
  const int64_t width = tiles_.panel_columns;
  const float* const images = ctx.input<float>(0).data();
  auto* const sums = static_cast<float*>(workspace);
  float* const skipped = sums + count * n;
  float* const inputs = skipped + count * n;
  std::array<Patch, kMostPixels> patches;
  for (int64_t i = 0; i < count; ++i) patches[i] = PatchAt(window, {window, pixels[i]});
  std::fill_n(sums, count * n, 0.0F);
  for (int64_t tap = 0; tap < kTaps; ++tap) {
    // Padding times a weight that is not finite would be NaN.
    const auto copy_skipped = [&](const float* from, float* to) {
      for (int64_t i = 0; i < count && params_.is_reversed; ++i) {
        if (patches[i][tap] == kPadding) std::copy_n(from + i * n, n, to + i * n);
      }
    };
    for (int64_t i = 0; i < count; ++i) {
      if (patches[i][tap] == kPadding) {
        std::fill_n(inputs + i * k, k, 0.0F);
      } else {
        std::copy_n(images + patches[i][tap] * k, k, inputs + i * k);
      }
    }
    copy_skipped(sums, skipped);
    for (int64_t column = 0; column < n; column += width) {
      simd::Gemm(tiles_,
                 {.m = count,
                  .n = std::min(width, n - column),
                  .k = k,
                  .a = simd::LeftOperand::Of({inputs, k, 1}),
                  .panels = panels + ((channels.begin + column) * kTaps + tap * width) * k,
                  .c = sums + column,
                  .c_row_stride = n,
                  .accumulate = true},
                 nullptr);
    }
    copy_skipped(skipped, sums);
  }
  for (int64_t i = 0; i < count; ++i)
    params_.winograd->store(sums + i * n, n, ctx.output<float>(0).data(),
                            pixels[i] * window.out_channels + channels.begin, post_ops);
}

FilterGradientRepair::FilterGradientRepair(const FilterGradientParams& params, int tasks)
    : params_(params),
      in_(params.window.in_channels),
      out_(params.window.out_channels),
      tasks_(tasks) {}

// A task's sums, its patches, and the scratch of their matmul.
int64_t FilterGradientRepair::task_floats() const {
  return RoundUp(kTaps * in_ * out_, kLineFloats) + kTaps * in_ * kBlockPixels +
         RoundUp(simd::GemmScratchBytes(kTaps * in_, out_, kBlockPixels, kTaps * in_, false),
                 kAlignment) /
             kFloatBytes;
}

// The check needs a few floats for each pair of channels, and the list of channels comes last.
int64_t FilterGradientRepair::scratch_bytes(const simd::RowMajorMatrices& transformed) const {
  const int64_t for_check = (params_.winograd->positions + 2) * transformed.position_stride;
  return std::max(for_check, tasks_ * task_floats()) * kFloatBytes + in_ * int64_t{sizeof(int64_t)};
}

// An element's rounding error is in proportion to the transformed sums of its pair of channels. A
// few elements are far smaller than those by chance. If many of one channel are, then something
// huge has cancelled in them.
std::span<const int64_t> FilterGradientRepair::ChannelsInDoubt(
    const KernelContext& ctx, const simd::RowMajorMatrices& transformed, int64_t* channels) const {
  // An element is below this share of the squares about once in 150 times.
  constexpr float kLeastShare = 1e-6F;
  const auto are_many = [](float count, int64_t pairs) {
    return count > static_cast<float>(kTaps * pairs) / 16 + 4;
  };
  const simd::FusedRows<float>& rows = simd::GetFusedRows<float>();
  const int64_t side = params_.winograd->tile + 2;
  const int64_t stride = transformed.row_stride;
  float* const squares = transformed.At(side * side, 0, 0);
  float* const by_input = transformed.At(side * side + 1, 0, 0);
  float* const by_output = by_input + in_;
  float* const counts = by_output + out_;
  std::array<simd::RowPair<float>, kTaps> watched;
  for (int64_t i = 0; i < kTaps; ++i) {
    const float* const position = transformed.At(i / 3 * side + i % 3, 0, 0);
    watched[i] = {position, position};
  }
  for (int64_t c = 0; c < in_; ++c) {
    rows.sum_products(watched, squares + c * stride, out_);
    for (simd::RowPair<float>& pair : watched) pair = {pair.first + stride, pair.second + stride};
  }

  // Nearly idle channels have exact zeros in many taps, and errors too small to matter.
  for (int64_t c = 0; c < in_; ++c) {
    const float total = std::reduce(squares + c * stride, squares + c * stride + out_, 0.0F);
    by_input[c] = std::isfinite(total) ? total : 0;
  }
  std::nth_element(by_input, by_input + in_ / 2, by_input + in_);
  const float idle = by_input[in_ / 2] / static_cast<float>(16 * out_);

  const float* const gradient = ctx.output<float>(0).data();
  std::fill_n(by_output, out_, 0.0F);
  int64_t found = 0;
  for (int64_t c = 0; c < in_; ++c) {
    float* const least = squares + c * stride;
    for (int64_t f = 0; f < out_; ++f) least[f] = least[f] < idle ? 0 : least[f] * kLeastShare;
    std::fill_n(counts, out_, 0.0F);
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const float* const row = gradient + (tap * in_ + c) * out_;
      // The difference is NaN if both are infinite.
      for (int64_t f = 0; f < out_; ++f) counts[f] += row[f] * row[f] - least[f] >= 0 ? 0.0F : 1.0F;
    }
    if (are_many(std::reduce(counts, counts + out_, 0.0F), out_)) {
      channels[found++] = c;
    } else {
      rows.add_scaled(1, counts, by_output, out_);
    }
  }
  if (are_many(*std::max_element(by_output, by_output + out_), in_ - found)) {
    found = in_;
    std::iota(channels, channels + in_, 0);
  }
  return {channels, channels + found};
}

void FilterGradientRepair::Sum(const KernelContext& ctx, std::span<const int64_t> channels,
                               IndexRange pixels, float* sums) const {
  const Window& window = params_.window;
  const int64_t count = std::ssize(channels);
  const float* const images = ctx.input<float>(0).data();
  float* const patches = sums + RoundUp(kTaps * in_ * out_, kLineFloats);
  std::fill_n(sums, kTaps * count * out_, 0.0F);
  for (int64_t first = pixels.begin; first < pixels.end; first += kBlockPixels) {
    const IndexRange block = {first, std::min(first + kBlockPixels, pixels.end)};
    if (count == in_) {
      ExtractPatches(window, 0, block, images, patches);
    } else {
      float* to = patches;
      OutputPixel at(window, first);
      for (int64_t i = 0; i < block.size(); ++i, at.Advance(window)) {
        for (const int64_t pixel : PatchAt(window, at)) {
          for (const int64_t c : channels) *to++ = pixel == kPadding ? 0 : images[pixel * in_ + c];
        }
      }
    }
    simd::Gemm(simd::GetGemmTiles(),
               {.m = kTaps * count,
                .n = out_,
                .k = block.size(),
                .a = simd::LeftOperand::Of({patches, 1, kTaps * count}),
                .b = {ctx.input<float>(1).data() + first * out_, out_, 1},
                .c = sums,
                .c_row_stride = out_,
                .accumulate = true},
               patches + kTaps * in_ * kBlockPixels);
  }
}

void FilterGradientRepair::Run(const KernelContext& ctx,
                               const simd::RowMajorMatrices& transformed) const {
  char* const end = static_cast<char*>(ctx.scratch()) + scratch_bytes(transformed);
  const std::span<const int64_t> channels =
      ChannelsInDoubt(ctx, transformed, reinterpret_cast<int64_t*>(end) - in_);
  if (channels.empty()) return;
  auto* const sums = static_cast<float*>(ctx.scratch());
  const int64_t pixels = params_.window.batch * params_.window.output_pixels();
  ctx.RunTasks(tasks_, [&](int task) {
    Sum(ctx, channels, SplitEvenly(pixels, tasks_, task), sums + task * task_floats());
  });
  simd::GetFusedRows<float>().add_rows(
      {sums + task_floats(), task_floats(), tasks_ - 1, kTaps * std::ssize(channels) * out_}, sums);
  const float* row = sums;
  for (int64_t tap = 0; tap < kTaps; ++tap) {
    for (const int64_t c : channels) {
      std::copy_n(row, out_, ctx.output<float>(0).data() + (tap * in_ + c) * out_);
      row += out_;
    }
  }
}

}  // namespace runnel::fused
