#include "runnel/cc/onnx/quantizer/weights.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc/onnx/quantizer/graph_index.h"

namespace runnel::onnx::quantizer {
namespace {

using Kind = Layer::Kind;

template <typename T>
std::vector<T> Transposed(const std::vector<T>& matrix, int64_t rows) {
  constexpr int64_t kBand = 16;
  const int64_t columns = std::ssize(matrix) / rows;
  std::vector<T> transposed(matrix.size());
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(first + kBand, rows); ++row)
        transposed[column * rows + row] = matrix[row * columns + column];
    }
  }
  return transposed;
}

// As [outputs, channels, taps].
std::vector<float> RowsOf(const Layer& layer) {
  std::vector<float> weights = FloatsOf(layer.weights);
  return layer.has_outputs_last ? Transposed(weights, layer.channels()) : weights;
}

// The variance that rounding adds to a layer's outputs, over that which they have. It takes the
// channels to be independent, and an error to be uniform within a step.
class NoiseModel {
 public:
  explicit NoiseModel(const Layer& layer)
      : layer_(layer), energies_(layer.statistics.channels.size()) {
    constexpr int64_t kSampledOutputs = 64;
    const std::vector<float> weights = RowsOf(layer);
    const int64_t outputs = layer.outputs(), channels = layer.channels(), taps = layer.taps();
    stride_ = layer.groups > 1 ? 1 : std::max<int64_t>(outputs / kSampledOutputs, 1);
    for (int64_t n = 0; n < outputs; ++n) {
      const int64_t first = layer.FirstChannelOf(n);
      const bool is_sampled = n % stride_ == 0;
      for (int64_t c = 0; c < channels; ++c) {
        const std::span<const float> window(&weights[(n * channels + c) * taps], taps);
        for (const double weight : window) energies_[first + c] += weight * weight;
        if (is_sampled) peaks_.push_back(PeakOf(window));
      }
    }
    for (int64_t c = 0; c < std::ssize(energies_); ++c) {
      variances_.push_back(layer.statistics.Variance(c));
      signal_ += variances_[c] * energies_[c];
    }
  }

  double NoiseWith(std::span<const float> divisors) const {
    // What a row's largest weight usually rounds to.
    const double steps = layer_.weight_bits == 7 ? 64 : 100;
    if (signal_ == 0) return 0;
    const ChannelStatistics& statistics = layer_.statistics;
    double low = 0, high = 0, energy = 0;
    for (size_t c = 0; c < divisors.size(); ++c) {
      low = std::min(low, statistics.channels[c].lows / divisors[c]);
      high = std::max(high, statistics.channels[c].highs / divisors[c]);
      energy += energies_[c] * divisors[c] * divisors[c];
    }
    const double input_step = (high - low) / static_cast<double>(statistics.requests) / 255;
    double noise = input_step * input_step * energy;
    const int64_t channels = layer_.channels();
    for (int64_t n = 0; n < layer_.outputs(); n += stride_) {
      const int64_t first = layer_.FirstChannelOf(n);
      const float* const peaks = &peaks_[n / stride_ * channels];
      double step = 0, variance = 0;
      for (int64_t c = 0; c < channels; ++c) {
        const double divisor = divisors[first + c];
        step = std::max(step, peaks[c] * divisor / steps);
        variance += variances_[first + c] / (divisor * divisor);
      }
      noise += step * step * variance * static_cast<double>(layer_.taps() * stride_);
    }
    return noise / 12 / signal_;
  }

 private:
  const Layer& layer_;
  // For each input channel: the sum of its squared weights, and its variance.
  std::vector<double> energies_;
  std::vector<double> variances_;
  // For every `stride_`th output, the largest weight of each channel.
  std::vector<float> peaks_;
  int64_t stride_ = 1;
  double signal_ = 0;
};

// Without VNNI, x86 adds each two neighbouring products of bytes in 16 bits, and saturates. That
// cannot happen if the two weights add up to at most 128, which leaves most of the eighth bit.
// Kernels pair the input channels; where they might pair others, every weight is within 64.
float LeastScaleOf(std::span<const float> row, const Layer& layer) {
  const float peak = PeakOf(row);
  const int64_t channels = layer.channels(), taps = layer.taps();
  const bool is_depthwise = channels == 1 && layer.groups == layer.outputs();
  if (layer.kind == Kind::kTable || (is_depthwise && layer.is_static)) return peak / 127;
  if (layer.weight_bits == 7 || (taps > 1 && (channels % 2 != 0 || !layer.is_static)))
    return peak / 64;
  float widest = peak;
  for (int64_t c = 0; c + 1 < channels; c += 2) {
    for (int64_t tap = 0; tap < taps; ++tap)
      widest = std::max(widest, std::abs(row[c * taps + tap] + row[(c + 1) * taps + tap]));
  }
  // Rounding adds at most 1 to a pair.
  return widest / 127;
}

// The scale at which no input can take the sum, with its bias, out of 32 bits. Rounding at most
// doubles a weight.
float SafeScaleOf(std::span<const float> row, double bias_in_input_steps) {
  double sum = std::abs(bias_in_input_steps);
  for (const float weight : row) sum += 255.0 * std::abs(weight);
  return static_cast<float>(std::max(sum * 0x1p-30, kLeastScale));
}

}  // namespace

std::vector<float> ChooseSmoothing(std::span<Layer* const> layers, double most_noise) {
  std::vector<NoiseModel> models;
  std::vector<float> peaks(layers[0]->statistics.channels.size());
  for (const Layer* layer : layers) {
    models.emplace_back(*layer);
    for (size_t c = 0; c < peaks.size(); ++c)
      peaks[c] = std::max(peaks[c], layer->statistics.channels[c].peak);
  }
  const auto noise_with = [&](const std::vector<float>& divisors) {
    double noise = 0;
    for (const NoiseModel& model : models) noise += model.NoiseWith(divisors);
    return noise;
  };
  std::vector<float> sorted = peaks;
  std::erase(sorted, 0.0F);
  std::ranges::sort(sorted);
  std::vector<float> best, divisors(peaks.size(), 1);
  double least = most_noise * noise_with(divisors);
  // The channels below a quantile stay as they are. One that was quiet in the samples may not
  // always be, and must not be amplified.
  for (const double quantile : {0.97, 0.8, 0.5, 0.2}) {
    const float floor = sorted[static_cast<size_t>(quantile * static_cast<double>(sorted.size()))];
    for (const float strength : {0.25F, 0.5F, 0.75F, 1.0F}) {
      for (size_t c = 0; c < peaks.size(); ++c)
        divisors[c] = std::pow(std::clamp(peaks[c] / floor, 1.0F, 0x1p20F), strength);
      const double noise = noise_with(divisors);
      if (!(noise < least)) continue;
      least = noise;
      best = divisors;
    }
  }
  return best;
}

RoundedWeights RoundWeights(const Layer& layer, float input_scale) {
  // The mean of fewer values is mostly noise.
  constexpr int64_t kLeastRows = 8;
  const int64_t outputs = layer.outputs(), depth = layer.depth(), taps = layer.taps();
  std::vector<float> weights = RowsOf(layer);
  std::vector<float> gains(depth, layer.gain), means(depth * layer.groups);
  for (size_t c = 0; c < layer.smoothing.size(); ++c) gains[c] *= layer.smoothing[c];
  for (int64_t i = 0; layer.statistics.rows >= kLeastRows && i < std::ssize(means); ++i)
    means[i] = static_cast<float>(layer.statistics.Mean(i / taps));

  RoundedWeights rounded = {.bias = layer.bias};
  std::vector<int8_t> bytes(weights.size());
  for (int64_t n = 0; n < outputs; ++n) {
    const std::span<float> row(&weights[n * depth], depth);
    for (int64_t i = 0; i < depth; ++i) row[i] *= gains[i];
    const double bias = layer.is_static ? double{layer.bias[n]} / input_scale : 0;
    const float scale = std::max(LeastScaleOf(row, layer), SafeScaleOf(row, bias));
    const float* const mean = &means[layer.FirstChannelOf(n) * taps];
    double error = 0;
    for (int64_t i = 0; i < depth; ++i) {
      const float steps = std::rint(row[i] / scale);
      bytes[n * depth + i] = static_cast<int8_t>(steps);
      error += (row[i] - steps * scale) * mean[i];
    }
    rounded.scales.push_back(scale);
    if (layer.kind != Kind::kTable) rounded.bias[n] += static_cast<float>(error);
  }
  const bool is_transposed = layer.kind == Kind::kMatMul || (layer.is_matmul() && !layer.is_static);
  const Shape shape = is_transposed               ? Shape{depth, outputs}
                      : layer.kind == Kind::kGemm ? Shape{outputs, depth}
                                                  : layer.weights.shape;
  if (is_transposed) bytes = Transposed(bytes, outputs);
  rounded.bytes = *Tensor::FromValues<int8_t>(shape, bytes);
  return rounded;
}

}  // namespace runnel::onnx::quantizer
