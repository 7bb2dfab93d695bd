#include "runnel/plugins/onednn/padding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace runnel::onednn {
namespace {

// zeros[j] += 0 * row[j], which is NaN or changes nothing.
void AddTimesZero(const float* row, std::span<float> zeros) {
  for (float& zero : zeros) zero += 0 * *row++;
}

bool AreFinite(const float* values, int64_t count) {
  // The compiler turns a block of a fixed size into vectors.
  constexpr int64_t kBlock = 32;
  std::array<float, kBlock> zeros = {};
  for (; count >= kBlock; count -= kBlock, values += kBlock) {
    for (int64_t j = 0; j < kBlock; ++j) zeros[j] += 0 * values[j];
  }
  AddTimesZero(values, std::span(zeros).first(count));
  return std::ranges::count(zeros, 0.0F) == kBlock;
}

}  // namespace

PaddingTerms::PaddingTerms(const RunnelConvolution& convolution)
    : window_(convolution),
      batch_(convolution.batch),
      input_size_{convolution.height.input, convolution.width.input},
      output_size_{convolution.height.output, convolution.width.output},
      taps_(convolution.height.taps * convolution.width.taps),
      depth_(convolution.in_channels / convolution.groups),
      channels_(convolution.out_channels),
      groups_(convolution.groups),
      is_padded_(window_.pad_before != Dims{0, 0} || window_.pad_after != Dims{0, 0}) {}

template <typename Visitor>
void PaddingTerms::ForEachPadded(int64_t tap, const Visitor& visit) const {
  const auto is_outside = [&](size_t axis, int64_t position, int64_t step) {
    const int64_t at = position * window_.strides[axis] - window_.pad_before[axis] +
                       step * (window_.gaps[axis] + 1);
    return at < 0 || at >= input_size_[axis];
  };
  for (int64_t line = 0; line < batch_ * output_size_[0]; ++line) {
    const bool has_no_line = is_outside(0, line % output_size_[0], tap / window_.size[1]);
    for (int64_t x = 0; x < output_size_[1]; ++x) {
      if (has_no_line || is_outside(1, x, tap % window_.size[1])) visit(line * output_size_[1] + x);
    }
  }
}

void PaddingTerms::AddToOutput(const float* filter, float* output) const {
  if (!is_padded_) return;
  // A weight that is not finite shows in every pixel for which its tap is not on padding, so the
  // filter need not be read if there is a finite pixel that has no padding at all.
  int64_t inner = 0;
  bool has_inner = true;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t stride = window_.strides[axis];
    const int64_t first = (window_.pad_before[axis] + stride - 1) / stride;
    has_inner &= first * stride - window_.pad_before[axis] +
                     (window_.size[axis] - 1) * (window_.gaps[axis] + 1) <
                 input_size_[axis];
    inner = inner * output_size_[axis] + first;
  }
  if (has_inner ? AreFinite(output + inner * channels_, channels_)
                : AreFinite(filter, taps_ * depth_ * channels_))
    return;
  for (int64_t tap = 0; tap < taps_; ++tap) {
    std::vector<float> terms(channels_);
    for (int64_t row = 0; row < depth_; ++row)
      AddTimesZero(filter + (tap * depth_ + row) * channels_, terms);
    ForEachPadded(tap, [&](int64_t pixel) {
      AddTimesZero(terms.data(), std::span(output + pixel * channels_, channels_));
    });
  }
}

void PaddingTerms::AddToFilterGradient(const float* output_gradient, float* filter_gradient) const {
  if (!is_padded_) return;
  // A gradient that is not finite shows in the result, unless its whole window may be padding.
  bool always_shows = true;
  for (size_t axis = 0; axis < 2; ++axis)
    always_shows &=
        std::max(window_.pad_before[axis], window_.pad_after[axis]) < window_.size[axis] &&
        window_.gaps[axis] == 0;
  if (always_shows && AreFinite(filter_gradient, taps_ * depth_ * channels_)) return;
  for (int64_t tap = 0; tap < taps_; ++tap) {
    std::vector<float> terms(channels_);
    ForEachPadded(tap,
                  [&](int64_t pixel) { AddTimesZero(output_gradient + pixel * channels_, terms); });
    for (int64_t row = 0; row < depth_; ++row)
      AddTimesZero(terms.data(),
                   std::span(filter_gradient + (tap * depth_ + row) * channels_, channels_));
  }
}

float PaddingTerms::InputGradientAt(int64_t pixel, int64_t channel, const float* filter,
                                    const float* output_gradient) const {
  // The output position whose window has the input position at that step, or -1.
  const auto reader = [&](size_t axis, int64_t position, int64_t step) -> int64_t {
    const int64_t start = position + window_.pad_before[axis] - step * (window_.gaps[axis] + 1);
    const int64_t at = start / window_.strides[axis];
    return start >= 0 && start % window_.strides[axis] == 0 && at < output_size_[axis] ? at : -1;
  };
  const int64_t line = pixel / input_size_[1];
  const int64_t count = channels_ / groups_;
  const int64_t first = channel / depth_ * count;
  float sum = 0;
  for (int64_t tap = 0; tap < taps_; ++tap) {
    const int64_t y = reader(0, line % input_size_[0], tap / window_.size[1]);
    const int64_t x = reader(1, pixel % input_size_[1], tap % window_.size[1]);
    if (y < 0 || x < 0) continue;
    const int64_t output = (line / input_size_[0] * output_size_[0] + y) * output_size_[1] + x;
    const float* const weights = filter + (tap * depth_ + channel % depth_) * channels_;
    for (int64_t f = first; f < first + count; ++f) {
      sum += weights[f] * output_gradient[output * channels_ + f];
      if (std::isnan(sum)) return sum;
    }
  }
  return sum;
}

void PaddingTerms::RemoveFromInputGradient(const float* filter, const float* output_gradient,
                                           float* input_gradient) const {
  if (AreFinite(filter, taps_ * depth_ * channels_)) return;
  const int64_t channels = groups_ * depth_;
  for (int64_t i = 0; i < batch_ * input_size_[0] * input_size_[1] * channels; ++i) {
    if (std::isnan(input_gradient[i]))
      input_gradient[i] = InputGradientAt(i / channels, i % channels, filter, output_gradient);
  }
}

}  // namespace runnel::onednn
