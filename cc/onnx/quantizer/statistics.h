// What calibration keeps of an activation. Its size does not depend on the number of requests.

#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace runnel::onnx::quantizer {

// The largest magnitude, which is not finite if any value is not.
float PeakOf(std::span<const float> values);

// The product of two is still a normal float.
inline constexpr double kLeastScale = 0x1p-60;

// A real number is (byte - zero_point) * scale.
struct ByteRange {
  float scale = 1;
  uint8_t zero_point = 0;
};

struct ChannelStatistics {
  // The values are [outer, count, inner], for that many channels.
  void Add(std::span<const float> values, int64_t count, int64_t inner);
  void Merge(const ChannelStatistics& other);
  // Makes them those of the activation with each channel divided by its entry.
  void Divide(std::span<const float> divisors);

  struct Channel {
    // Over all requests.
    float peak = 0;
    // The rest are sums: of each request's extremes, which include 0, and of the values.
    double lows = 0;
    double highs = 0;
    double sum = 0;
    double squares = 0;
  };

  double Mean(int64_t channel) const { return channels[channel].sum / static_cast<double>(rows); }
  double Variance(int64_t channel) const;

  int64_t requests = 0;
  // How many values each channel had.
  int64_t rows = 0;
  std::vector<Channel> channels = {};
};

// Its bins are the leading bits of a float, so it needs no range in advance.
class Histogram {
 public:
  void Add(std::span<const float> values);
  void Merge(const Histogram& other);

  // The one that best trades the error of rounding against that of clipping.
  ByteRange BestRange() const;

  int64_t requests = 0;

 private:
  std::vector<int64_t> counts_;
  float low_ = 0;
  float high_ = 0;
};

// Keeps apart the requests whose peaks differ in their binary exponent, to leave out in the end the
// few that are far larger than the others.
template <typename Statistics>
class WithoutOutliers {
 public:
  Statistics& For(int exponent) { return by_exponent_[exponent]; }

  Statistics Total() const {
    // So a request is left out at 4 to 8 times the upper quartile of the peaks.
    constexpr int kSlack = 2;
    int64_t requests = 0;
    for (const auto& [exponent, part] : by_exponent_) requests += part.requests;
    Statistics total;
    int quartile = 0;
    for (const auto& [exponent, part] : by_exponent_) {
      if (total.requests < requests - requests / 4) quartile = exponent;
      if (exponent <= quartile + kSlack) total.Merge(part);
    }
    return total;
  }

 private:
  std::map<int, Statistics> by_exponent_;
};

}  // namespace runnel::onnx::quantizer
