// A roofline: a matmul takes the longer of its arithmetic and of reading b. Post-ops and epilogues
// are left out, since they cost about the same whoever multiplies.

#include "runnel/compiler/analysis/builtin_cost.h"

#include <algorithm>
#include <span>

#include "runnel/core/base/arithmetic.h"
#include "runnel/kernels/simd/gemm_tiles.h"
#include "runnel/kernels/simd/int8_tiles.h"
#include "runnel/kernels/simd/winograd.h"

namespace runnel::passes {
namespace {

constexpr double kCyclesToCall = 200;

class CostModel {
 public:
  CostModel(const RunnelOperand& a, bool b_is_constant)
      : is_float_(a.dtype == RUNNEL_FLOAT), b_is_constant_(b_is_constant) {}

  double OfBatch(const RunnelMatMul& matmul) const {
    double count = 1;
    for (const RunnelBatchAxis& axis : std::span(matmul.batch_axes, matmul.num_batch_axes))
      count *= static_cast<double>(axis.size);
    return count * OfMatMul(static_cast<double>(matmul.m), matmul.n, matmul.k);
  }

  double OfConvolution(const RunnelConvolution& window, bool is_fused) const {
    // Gathering the patches first, or for depthwise ones, keeping no sums in registers.
    constexpr double kUnfusedSlowdown = 1.5;
    constexpr double kUnfusedDepthwiseSlowdown = 3;
    const auto pixels =
        static_cast<double>(window.batch * window.height.output * window.width.output);
    const int64_t taps = window.height.taps * window.width.taps;
    if (window.groups > 1 && window.groups == window.in_channels) {
      // Each product needs a load of its own, so a vector of them takes a little over a cycle.
      const double products = pixels * static_cast<double>(taps * window.out_channels);
      return 1.25 * products / lanes() * (is_fused ? 1 : kUnfusedDepthwiseSlowdown);
    }
    const double direct =
        static_cast<double>(window.groups) * OfMatMul(pixels, window.out_channels / window.groups,
                                                      taps * window.in_channels / window.groups);
    if (!is_fused) return kUnfusedSlowdown * direct;
    if (!SuitsWinograd(window)) return direct;
    return std::min({direct, OfWinograd(window, 2), OfWinograd(window, 4)});
  }

 private:
  double lanes() const { return static_cast<double>(lanes_); }

  // Floats reach 7/8 of two multiply-adds of vectors in a cycle. SSE2 has no such instruction.
  double ProductsPerCycle() const {
    if (!is_float_) return static_cast<double>(simd::GetInt8Tiles().products_per_cycle);
    return lanes() * (lanes_ > 4 ? 1.75 : 0.875);
  }

  double OfMatMul(double m, int64_t n, int64_t k) const {
    // What is larger than this is taken not to stay in a core's own cache.
    constexpr double kCachedBytes = 512 << 10;
    constexpr double kCachedBytesPerCycle = 24;
    constexpr double kBytesPerCycle = 6;
    // Packing reads and writes each vector.
    constexpr double kCyclesToPack = 2;
    const double elements = static_cast<double>(RoundUp(n, lanes_)) * static_cast<double>(k);
    const double bytes = elements * (is_float_ ? sizeof(float) : 1);
    const double reading = bytes / (bytes > kCachedBytes ? kBytesPerCycle : kCachedBytesPerCycle);
    return std::max(m * elements / ProductsPerCycle(), reading) +
           (b_is_constant_ ? 0 : kCyclesToPack * elements / lanes());
  }

  bool SuitsWinograd(const RunnelConvolution& window) const {
    const auto suits = [](const RunnelWindowAxis& axis) {
      return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    return is_float_ && window.groups == 1 && suits(window.height) && suits(window.width) &&
           std::min(window.in_channels, window.out_channels) >= simd::kMinWinogradChannels;
  }

  // A matmul for each position of the transform, with a row for each tile. The filter is
  // transformed as it is read, once for each block of tiles.
  double OfWinograd(const RunnelConvolution& window, int64_t tile) const {
    constexpr double kCyclesToTransformVector = 3.2;
    constexpr int64_t kBlockTiles = 128;
    const int64_t tiles =
        window.batch * CeilDiv(window.height.output, tile) * CeilDiv(window.width.output, tile);
    const auto filter = static_cast<double>(window.in_channels * window.out_channels);
    const double transformed =
        static_cast<double>(tiles) * static_cast<double>(window.in_channels + window.out_channels) +
        static_cast<double>(CeilDiv(tiles, kBlockTiles)) * filter;
    return static_cast<double>((tile + 2) * (tile + 2)) *
           (static_cast<double>(tiles) * filter / ProductsPerCycle() +
            kCyclesToTransformVector * transformed / lanes());
  }

  bool is_float_;
  bool b_is_constant_;
  int64_t lanes_ = simd::GetGemmTiles().lanes;
};

}  // namespace

double BuiltinCost(const RunnelOffer& offer, bool is_fused) {
  if (const RunnelConvolution* window = offer.convolution)
    return kCyclesToCall +
           CostModel(window->a, offer.b_is_constant).OfConvolution(*window, is_fused);
  const CostModel model(offer.matmul->a, offer.b_is_constant);
  return kCyclesToCall + model.OfBatch(*offer.matmul) +
         (offer.weighted_sum != nullptr ? model.OfBatch(*offer.weighted_sum) : 0);
}

}  // namespace runnel::passes
