// Channels are contiguous and independent, so a vector holds the same tap of several channels. The
// pixels whose windows are inside the row go several at a time, in loops unrolled for the common
// windows. The others go one by one.

#include "runnel/kernels/simd/depthwise_rows.h"

#include <algorithm>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/depthwise_rows.cc"
#include "hwy/foreach_target.h"  // Compiles the rest once for each instruction set.
#include "runnel/kernels/simd/post_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace runnel::simd::HWY_NAMESPACE {
namespace {

// The last group of channels overlaps the one before, so there are no partial vectors.
template <int Vectors, typename Body>
HWY_INLINE void ForEachGroup(int64_t channels, const Body& body) {
  constexpr int64_t kWidth = Vectors * kLanes;
  for (int64_t c = 0; c < channels; c += kWidth) body(std::min(c, channels - kWidth));
}

// Any window, and one that reaches into the padding.
template <int Vectors>
void OnePixel(const DepthwiseRow& row, int64_t x) {
  const Floats d;
  const int64_t start = x * row.stride - row.pad_before;
  int64_t first = 0;
  int64_t last = row.size;
  while (first < last && start + first * row.dilation < 0) ++first;
  while (first < last && start + (last - 1) * row.dilation >= row.input_width) --last;
  const int64_t channels = row.channels;
  const PostOps post_ops = row.post_ops;
  ForEachGroup<Vectors>(channels, [&](int64_t c) RUNNEL_INLINE_LAMBDA {
    Vector sums[1][Vectors];
    RUNNEL_UNROLLED (j, Vectors) sums[0][j] = hn::Zero(d);
    for (int y = 0; y < row.rows; ++y) {
      for (int64_t tap = first; tap < last; ++tap) {
        const float* const input = row.inputs[y] + (start + tap * row.dilation) * channels + c;
        const float* const filter = row.filters[y] + tap * channels + c;
        RUNNEL_UNROLLED (j, Vectors)
          sums[0][j] = hn::MulAdd(hn::LoadU(d, input + j * kLanes),
                                  hn::LoadU(d, filter + j * kLanes), sums[0][j]);
      }
    }
    StoreWithPostOps(sums, post_ops, row.output, x * channels + c, c, 0);
  });
}

// Neighbouring pixels share the loads of their inputs and of the filter. Six sums, a row of up to
// seven taps and one input take 14 of the 16 registers. The last group overlaps the one before.
template <int Size, int Stride, int Pixels>
void InnerPixels(const DepthwiseRow& row, IndexRange pixels) {
  const Floats d;
  const int64_t channels = row.channels;
  const PostOps post_ops = row.post_ops;
  float* const output = row.output;
  for (int64_t next = pixels.begin; next < pixels.end; next += Pixels) {
    const int64_t x = std::min(next, pixels.end - Pixels);
    const int64_t start = (x * Stride - row.pad_before) * channels;
    ForEachGroup<1>(channels, [&](int64_t c) RUNNEL_INLINE_LAMBDA {
      Vector sums[Pixels][1];
      RUNNEL_UNROLLED (i, Pixels) sums[i][0] = hn::Zero(d);
      for (int y = 0; y < row.rows; ++y) {
        Vector taps[Size];
        RUNNEL_UNROLLED (tap, Size) taps[tap] = hn::LoadU(d, row.filters[y] + tap * channels + c);
        const float* input = row.inputs[y] + start + c;
        RUNNEL_UNROLLED (at, (Pixels - 1) * Stride + Size) {
          Vector value = hn::LoadU(d, input);
          input += channels;
          RUNNEL_UNROLLED (i, Pixels) {
            const int64_t tap = at - i * Stride;
            if (tap >= 0 && tap < Size) sums[i][0] = hn::MulAdd(value, taps[tap], sums[i][0]);
          }
        }
      }
      StoreWithPostOps(sums, post_ops, output, x * channels + c, c, channels);
    });
  }
}

template <int Size, int Stride>
bool TryInnerPixels(const DepthwiseRow& row, IndexRange pixels) {
  if (row.size != Size || row.stride != Stride || pixels.size() < 5) return false;
  if (pixels.size() >= 6) {
    InnerPixels<Size, Stride, 6>(row, pixels);
  } else {
    InnerPixels<Size, Stride, 5>(row, pixels);
  }
  return true;
}

void Convolve(const DepthwiseRow& row) {
  IndexRange inner = {
      CeilDiv(row.pad_before, row.stride),
      std::min(row.output_width, (row.input_width + row.pad_before - row.size) / row.stride + 1)};
  if (row.dilation != 1 || !(TryInnerPixels<3, 1>(row, inner) || TryInnerPixels<3, 2>(row, inner) ||
                             TryInnerPixels<5, 1>(row, inner) || TryInnerPixels<5, 2>(row, inner) ||
                             TryInnerPixels<7, 1>(row, inner))) {
    inner = {0, 0};
  }
  const auto one_pixel = row.channels >= 16 * kLanes  ? OnePixel<8>
                         : row.channels >= 4 * kLanes ? OnePixel<4>
                                                      : OnePixel<1>;
  for (int64_t x = 0; x < inner.begin; ++x) one_pixel(row, x);
  for (int64_t x = inner.end; x < row.output_width; ++x) one_pixel(row, x);
}

}  // namespace
}  // namespace runnel::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace runnel::simd {

HWY_EXPORT(Convolve);

void ConvolveDepthwise(const DepthwiseRow& row) {
  RUNNEL_DCHECK(row.rows <= kMaxDepthwiseRows && row.channels >= kMinDepthwiseChannels);
  HWY_DYNAMIC_DISPATCH(Convolve)(row);
}

}  // namespace runnel::simd
#endif
