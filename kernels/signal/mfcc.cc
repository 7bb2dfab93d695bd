// Mel-frequency cepstral coefficients, with the filters and the scale of TensorFlow's op.

#include <cmath>
#include <numbers>
#include <numeric>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// Keeps the logarithm of silence finite.
constexpr double kLeastEnergy = 1e-12;

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// The filters are triangles between points that are evenly spaced in mels. Filter i peaks at point
// i + 1, so a bin is shared between the two points around it.
struct BinShare {
  int64_t bin;
  int64_t lower_point;
  double to_upper;
};

StatusOr<std::vector<BinShare>> ShareBins(const Attrs& attrs, int64_t bins, int32_t sample_rate) {
  if (sample_rate <= 0) return InvalidArgument("the sample rate must be positive: ", sample_rate);
  const double low = attrs.Get<float>("lower_frequency_limit");
  const double high = attrs.Get<float>("upper_frequency_limit");
  const int64_t filters = attrs.Get<int64_t>("filterbank_channel_count");
  const double bin_width = 0.5 * sample_rate / static_cast<double>(bins - 1);
  if (high / bin_width >= static_cast<double>(bins)) {
    return InvalidArgument("upper_frequency_limit is ", high, ", above half the sample rate of ",
                           sample_rate);
  }
  const double spacing = (Mel(high) - Mel(low)) / static_cast<double>(filters + 1);
  std::vector<BinShare> shares;
  const auto last = static_cast<int64_t>(high / bin_width);
  for (auto bin = static_cast<int64_t>(1.5 + low / bin_width); bin <= last; ++bin) {
    const double place = (Mel(static_cast<double>(bin) * bin_width) - Mel(low)) / spacing;
    const auto point = static_cast<int64_t>(std::clamp<double>(place, 0, filters));
    shares.push_back({bin, point, place - static_cast<double>(point)});
  }
  return shares;
}

// The first rows of the DCT-II.
std::vector<double> Cosines(int64_t rows, int64_t columns) {
  std::vector<double> cosines(rows * columns);
  const auto size = static_cast<double>(columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      const auto angle = static_cast<double>(row * (2 * i + 1)) * std::numbers::pi / (2 * size);
      cosines[row * columns + i] = std::sqrt(2 / size) * std::cos(angle);
    }
  }
  return cosines;
}

StatusOr<Kernel> PrepareMfcc(PrepareContext& ctx) {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  const int64_t bins = ctx.input_shape(0).dim(-1);
  const int64_t filters = ctx.attrs().Get<int64_t>("filterbank_channel_count");
  const int64_t count = ctx.output_shape(0).dim(-1);
  return [=, cosines = Cosines(count, filters)](KernelContext& run) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<BinShare> shares,
                            ShareBins(run.attrs(), bins, run.input<int32_t>(1)[0]));
    const std::span<const float> powers = run.input<float>(0);
    const std::span<float> cepstra = run.output<float>(0);
    const auto analyse = [&](int64_t begin, int64_t end) {
      std::vector<double> points(filters + 2);
      for (int64_t frame = begin; frame < end; ++frame) {
        std::ranges::fill(points, 0);
        for (const auto& [bin, lower_point, to_upper] : shares) {
          const double magnitude = std::sqrt(double{powers[frame * bins + bin]});
          points[lower_point] += magnitude * (1 - to_upper);
          points[lower_point + 1] += magnitude * to_upper;
        }
        for (double& energy : points) energy = std::log(std::max(energy, kLeastEnergy));
        for (int64_t i = 0; i < count; ++i) {
          cepstra[frame * count + i] = static_cast<float>(std::inner_product(
              points.begin() + 1, points.end() - 1, cosines.begin() + i * filters, 0.0));
        }
      }
    };
    run.ParallelFor(std::ssize(powers) / bins, 10 * bins + filters * count, analyse);
    return OkStatus();
  };
}
RUNNEL_KERNEL("Mfcc", PrepareMfcc);

}  // namespace
}  // namespace runnel
