#include "runnel/plugins/onednn/costs.h"

#include <algorithm>

#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/patches.h"
#include "runnel/plugins/onednn/work_items.h"

namespace runnel::onednn {
namespace {

// What a core does in a cycle, on the host's scale, where its own float kernels make 14 products
// with AVX2 and 28 with AVX-512. 0 is for instructions that are missing or gain nothing.
struct Rates {
  double f32;
  double bf16;
  double int8;
  // Floats that are copied or converted in cache.
  double moved;
};

// Only the row for AVX2 is measured against the host's kernels. The others are estimates:
// - With AVX-512, oneDNN's floats were slower than the host's on Zen 4 and Zen 5.
// - VNNI makes four products in a lane, and the host's own kernels use it with AVX-512.
// - AMD's instruction for bfloat16 makes two products in a lane. Intel's does too, but issues at
//   half the rate of its multiply-adds or less.
// - With AMX, oneDNN multiplied bfloat16 eight times as fast as floats, and bytes go twice as fast.
//   Tiles are smaller here than in that measurement, so the row has less.
const Rates& RatesOfThisCpu() {
  static const Rates kRates = []() -> Rates {
    using enum dnnl::cpu_isa;
    if (Has(avx512_core_amx)) return {26, 200, 380, 8};
    if (Has(avx512_core_bf16) && __builtin_cpu_is("amd")) return {26, 54, 104, 8};
    if (Has(avx512_core_vnni)) return {26, 0, 104, 8};
    if (Has(avx512_core)) return {26, 0, 0, 8};
    if (Has(avx2_vnni)) return {13.5, 0, 52, 4};
    if (Has(avx2)) return {13.5, 0, 0, 4};
    return {};
  }();
  return kRates;
}

// These were measured with AVX2.
constexpr double kCyclesToStart = 5000;
constexpr double kCyclesForCall = 2000;
constexpr double kCyclesToCompile = 1.5e6;

double ProductsPerCycle(Arithmetic arithmetic) {
  const Rates& rates = RatesOfThisCpu();
  if (arithmetic == Arithmetic::kF32) return rates.f32;
  return arithmetic == Arithmetic::kInt8 ? rates.int8 : rates.bf16;
}

// `runs` is the number of separate pieces from which a row of a is gathered.
double TiledCost(const RunnelMatMul& matmul, Arithmetic arithmetic, bool b_is_constant,
                 int64_t runs = 1) {
  constexpr double kCachedBytes = 512 << 10;
  constexpr double kCachedBytesPerCycle = 24;
  constexpr double kBytesPerCycle = 6;
  constexpr double kCyclesForRun = 8;
  constexpr double kSumsInTile = 96 * 256;
  const Format format(arithmetic, RUNNEL_UINT8, RUNNEL_INT8);
  const auto rows = static_cast<double>(matmul.m);
  const auto columns = static_cast<double>(RoundUp(matmul.n, kColumnStep));
  const auto depth = static_cast<double>(Panels(format, matmul.k).staged_depth());
  const double bytes = columns * depth * format.bytes;
  const double reading = bytes / (bytes > kCachedBytes ? kBytesPerCycle : kCachedBytesPerCycle);
  const double multiplying = rows * columns * depth / ProductsPerCycle(arithmetic);
  const auto words = [&](const RunnelOperand& operand, double count) {
    const double size = count * depth * format.source_bytes / sizeof(float);
    return operand.column_stride == 1 ? size : 2 * size;
  };
  // Integer sums take two more passes: for the zero points, and for the host to scale them.
  const double moved = words(matmul.a, rows) + (b_is_constant ? 0 : 2 * words(matmul.b, columns)) +
                       rows * columns * (format.is_integer() ? 3 : 1);
  // oneDNN fetches b only as it multiplies the first rows, so the two hardly overlap.
  const double each = std::max(multiplying, reading) + std::min(multiplying, reading) / 2 +
                      moved / RatesOfThisCpu().moved + rows * runs * format.terms * kCyclesForRun +
                      kCyclesForCall * (1 + rows * columns / kSumsInTile);
  return each * BatchSize(matmul);
}

// With AMX, bf16x3 was twice as fast as floats, but no faster once b outgrew the cache.
bool GainsFromBf16x3(const RunnelMatMul& matmul) {
  constexpr double kMostBytes = 4 << 20;
  constexpr int64_t kLeastSize = 64;
  return RatesOfThisCpu().bf16 > 6 * RatesOfThisCpu().f32 &&
         std::min(matmul.n, matmul.k) >= kLeastSize && 6.0 * matmul.n * matmul.k <= kMostBytes;
}

Arithmetic FloatArithmetic(const RunnelOffer& offer) {
  const bool gains = offer.precision == RUNNEL_PRECISION_BF16 && RatesOfThisCpu().bf16 > 0;
  return gains ? Arithmetic::kBf16 : Arithmetic::kF32;
}

std::optional<Choice> Tiled(const RunnelOffer& offer, const RunnelMatMul& matmul, int64_t runs) {
  Arithmetic arithmetic = FloatArithmetic(offer);
  if (matmul.a.dtype != RUNNEL_FLOAT) {
    arithmetic = Arithmetic::kInt8;
  } else if (matmul.k > kLongestSum) {
    return std::nullopt;
  } else if (offer.precision == RUNNEL_PRECISION_BF16X3 && GainsFromBf16x3(matmul)) {
    arithmetic = Arithmetic::kBf16x3;
  }
  if (ProductsPerCycle(arithmetic) == 0) return std::nullopt;
  // Layers share their primitives, so most compile none.
  return Choice{Method::kTiledMatMul, arithmetic,
                kCyclesToStart + TiledCost(matmul, arithmetic, offer.b_is_constant, runs),
                kCyclesToCompile / 2};
}

std::optional<Choice> Attention(const RunnelOffer& offer) {
  RunnelMatMul scores = *offer.matmul;
  RunnelMatMul weighted_sum = *offer.weighted_sum;
  if (scores.a.dtype != RUNNEL_FLOAT || offer.result_dtype != RUNNEL_FLOAT ||
      std::max(scores.k, scores.n) > kLongestSum)
    return std::nullopt;
  scores.m = weighted_sum.m = RoundUp(scores.m, kQueryStep);
  scores.n = weighted_sum.k = RoundUp(scores.n, KeyStep(scores.n));
  const Arithmetic arithmetic = FloatArithmetic(offer);
  return Choice{Method::kAttention, arithmetic,
                kCyclesToStart + TiledCost(scores, arithmetic, false) +
                    TiledCost(weighted_sum, arithmetic, false),
                kCyclesToCompile};
}

Choice Direct(const RunnelOffer& offer, const RunnelMatMul& group) {
  // Of the speed of a matmul: these primitives have borders to mind, and reorder the filter.
  constexpr double kEfficiency = 0.8;
  // A pass over a whole tensor, which is not in a core's own cache.
  constexpr double kCyclesForElement = 0.4;
  const RunnelConvolution& geometry = *offer.convolution;
  const Arithmetic arithmetic = geometry.groups == 1 && geometry.a.dtype == RUNNEL_FLOAT
                                    ? FloatArithmetic(offer)
                                    : Arithmetic::kF32;
  const int64_t taps = geometry.height.taps * geometry.width.taps;
  const double outputs = 1.0 * group.m * geometry.out_channels;
  const double inputs =
      1.0 * geometry.batch * geometry.height.input * geometry.width.input * geometry.in_channels;
  // A depthwise product needs a load of its own. Others are made for whole vectors of channels.
  const double products =
      group.k == taps && geometry.groups > 1
          ? 3 * outputs * taps
          : 1.0 * geometry.groups * group.m * RoundUp(group.n, kColumnStep) * taps *
                Panels(Format(arithmetic, RUNNEL_FLOAT, RUNNEL_FLOAT), group.k / taps)
                    .staged_depth();
  const bool converts = arithmetic != Arithmetic::kF32 || geometry.a.dtype != RUNNEL_FLOAT;
  const double passed = 2.0 * group.k * geometry.out_channels + (converts ? inputs + outputs : 0) +
                        (NeedsFinish(offer) ? outputs : 0);
  return {Method::kDirectConvolution, arithmetic,
          3 * kCyclesToStart + products / ProductsPerCycle(arithmetic) / kEfficiency +
              passed * kCyclesForElement,
          4 * kCyclesToCompile};
}

std::optional<Choice> Convolution(const RunnelOffer& offer) {
  const RunnelConvolution& geometry = *offer.convolution;
  RunnelBatchAxis groups = {};
  const RunnelMatMul group = AsMatMul(geometry, groups);
  if (offer.kind != RUNNEL_OFFER_CONVOLUTION) return Direct(offer, group);
  const int64_t runs =
      geometry.height.taps *
      (geometry.groups == 1 && geometry.width.dilation == 1 ? 1 : geometry.width.taps);
  if (geometry.groups == 1) return Tiled(offer, group, runs);
  // A narrower group would spend most of its time on gathering windows.
  constexpr int64_t kLeastColumns = 32;
  // 258 * 255 * 255 is below 2^24.
  constexpr int64_t kLongestExactSum = 258;
  const bool can_be_direct = geometry.a.dtype == RUNNEL_FLOAT || group.k <= kLongestExactSum;
  if (!offer.needs_whole_rows && (group.n >= kLeastColumns || !can_be_direct))
    return Tiled(offer, group, runs);
  return can_be_direct ? std::optional(Direct(offer, group)) : std::nullopt;
}

}  // namespace

std::optional<Choice> Choose(const RunnelOffer& offer) {
  if (RatesOfThisCpu().f32 == 0) return std::nullopt;
  switch (offer.kind) {
    case RUNNEL_OFFER_MATMUL:
      return Tiled(offer, *offer.matmul, 1);
    case RUNNEL_OFFER_ATTENTION:
      return Attention(offer);
    case RUNNEL_OFFER_CONVOLUTION:
    case RUNNEL_OFFER_INPUT_GRADIENT:
    case RUNNEL_OFFER_FILTER_GRADIENT:
      return Convolution(offer);
    default:
      return std::nullopt;
  }
}

}  // namespace runnel::onednn
