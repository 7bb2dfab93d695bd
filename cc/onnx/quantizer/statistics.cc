#include "runnel/cc/onnx/quantizer/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace runnel::onnx::quantizer {
namespace {

// A bin is the sign, the exponent and 4 bits of the mantissa, so it is 3 to 6% wide.
constexpr int kDroppedBits = 19;
constexpr int kBins = 1 << (32 - kDroppedBits);
constexpr int kBinsOfOneSign = kBins / 2;

float LowerEdgeOf(int bin) { return std::bit_cast<float>(bin << kDroppedBits); }

// A place where the range could end, and the squared error of clipping there.
struct Edge {
  double magnitude;
  double error;
};

std::vector<Edge> EdgesOf(std::span<const int64_t> counts, float peak) {
  // Down to a sixteenth of the peak.
  constexpr int kMostClippedBins = 64;
  std::vector<Edge> edges = {{peak, 0}};
  const int top = std::bit_cast<int>(peak) >> kDroppedBits;
  double count = 0, sum = 0, squares = 0;
  for (int bin = top; bin > std::max(top - kMostClippedBins, 0); --bin) {
    const double edge = LowerEdgeOf(bin);
    const double middle = (edge + std::min(LowerEdgeOf(bin + 1), peak)) / 2;
    const auto clipped = static_cast<double>(counts[bin]);
    count += clipped;
    sum += clipped * middle;
    squares += clipped * middle * middle;
    edges.push_back({edge, squares - 2 * edge * sum + edge * edge * count});
  }
  return edges;
}

}  // namespace

float PeakOf(std::span<const float> values) {
  // Magnitudes are ordered as their bits are, with the NaNs last.
  int32_t peak = 0;
  for (const float value : values) peak = std::max(peak, std::bit_cast<int32_t>(value) & INT32_MAX);
  return std::bit_cast<float>(peak);
}

void ChannelStatistics::Add(std::span<const float> values, int64_t count, int64_t inner) {
  channels.resize(count);
  std::vector<float> lows(count), highs(count);
  for (const float* x = values.data(); x != values.data() + values.size(); rows += inner) {
    for (int64_t c = 0; c < count; ++c) {
      float low = lows[c], high = highs[c];
      double sum = 0, squares = 0;
      for (const float* const end = x + inner; x != end; ++x) {
        low = std::min(low, *x);
        high = std::max(high, *x);
        sum += *x;
        squares += double{*x} * *x;
      }
      lows[c] = low;
      highs[c] = high;
      channels[c].sum += sum;
      channels[c].squares += squares;
    }
  }
  for (int64_t c = 0; c < count; ++c) {
    channels[c].peak = std::max({channels[c].peak, -lows[c], highs[c]});
    channels[c].lows += lows[c];
    channels[c].highs += highs[c];
  }
  ++requests;
}

void ChannelStatistics::Merge(const ChannelStatistics& other) {
  requests += other.requests;
  rows += other.rows;
  channels.resize(other.channels.size());
  for (size_t c = 0; c < channels.size(); ++c) {
    const Channel &a = channels[c], &b = other.channels[c];
    channels[c] = {std::max(a.peak, b.peak), a.lows + b.lows, a.highs + b.highs, a.sum + b.sum,
                   a.squares + b.squares};
  }
}

void ChannelStatistics::Divide(std::span<const float> divisors) {
  for (size_t c = 0; c < channels.size(); ++c) {
    const Channel& a = channels[c];
    const float by = divisors[c];
    channels[c] = {a.peak / by, a.lows / by, a.highs / by, a.sum / by, a.squares / by / by};
  }
}

double ChannelStatistics::Variance(int64_t channel) const {
  const double mean = Mean(channel);
  return std::max(channels[channel].squares / static_cast<double>(rows) - mean * mean, 0.0);
}

void Histogram::Add(std::span<const float> values) {
  counts_.resize(kBins);
  float low = low_, high = high_;
  for (const float value : values) {
    ++counts_[std::bit_cast<uint32_t>(value) >> kDroppedBits];
    low = std::min(low, value);
    high = std::max(high, value);
  }
  low_ = low;
  high_ = high;
  ++requests;
}

void Histogram::Merge(const Histogram& other) {
  requests += other.requests;
  counts_.resize(kBins);
  for (int bin = 0; bin < kBins; ++bin) counts_[bin] += other.counts_[bin];
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
}

ByteRange Histogram::BestRange() const {
  // Rounding errors cancel in the next layer's sums. Those of clipping have one sign, and fall on
  // the values that matter most.
  constexpr double kClippingWeight = 4;
  if (requests == 0) return {};
  const std::span<const int64_t> counts = counts_;
  // Zero is exact in any range.
  double rounded = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    if (bin % kBinsOfOneSign != 0) rounded += static_cast<double>(counts[bin]);
  }
  const std::vector<Edge> highs = EdgesOf(counts.first(kBinsOfOneSign), std::abs(high_));
  ByteRange best;
  double least = std::numeric_limits<double>::infinity();
  for (const Edge& low : EdgesOf(counts.last(kBinsOfOneSign), std::abs(low_))) {
    for (const Edge& high : highs) {
      const double step = std::max((low.magnitude + high.magnitude) / 255, kLeastScale);
      const double error = rounded * step * step / 12 + kClippingWeight * (low.error + high.error);
      if (error >= least) continue;
      least = error;
      best = {static_cast<float>(step), static_cast<uint8_t>(std::lround(low.magnitude / step))};
    }
  }
  return best;
}

}  // namespace runnel::onnx::quantizer
