#include "runnel/text/kernels/pack.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/text/kernels/blocks.h"

namespace runnel::text::kernels {
namespace {

template <int64_t Size>
void CopyBlockOf(const StoredMatrix& matrix, int64_t panel, int64_t block, uint8_t* to) {
  constexpr int64_t kInWord = kWordBytes / Size;
  const int64_t units = std::min(kPanel, matrix.sizes.units - panel * kPanel);
  const int64_t inputs = std::min(kBlock, matrix.sizes.inputs - block * kBlock);
  const int64_t unit_step = Size * (matrix.inputs_first ? 1 : matrix.sizes.inputs);
  const int64_t input_step = Size * (matrix.inputs_first ? matrix.sizes.units : 1);
  const uint8_t* from = static_cast<const uint8_t*>(matrix.bytes) + panel * kPanel * unit_step +
                        block * kBlock * input_step;
  if (units < kPanel || inputs < kBlock) std::fill_n(to, kPanel * kBlock * Size, 0);
  for (int64_t unit = 0; unit < units; ++unit, from += unit_step, to += kWordBytes) {
    if (inputs == kBlock && !matrix.inputs_first) {
#pragma GCC unroll 16
      for (int64_t line = 0; line < kBlock / kInWord; ++line)
        std::memcpy(to + line * kLineBytes, from + line * kWordBytes, kWordBytes);
    } else {
      for (int64_t k = 0; k < inputs; ++k)
        std::memcpy(to + k / kInWord * kLineBytes + k % kInWord * Size, from + k * input_step,
                    Size);
    }
  }
}

void CopyBlock(const StoredMatrix& matrix, int64_t panel, int64_t block, uint8_t* to) {
  (matrix.sizes.storage == Storage::kFloat ? CopyBlockOf<4> : CopyBlockOf<2>)(matrix, panel, block,
                                                                              to);
}

FloatBlock ReadBlock(const StoredMatrix& matrix, int64_t panel, int64_t block) {
  alignas(64) std::array<uint8_t, sizeof(FloatBlock)> lines;
  CopyBlock(matrix, panel, block, lines.data());
  FloatBlock weights;
  UnpackBlock({matrix.sizes.storage, kBlock, kPanel}, lines.data(), 0, 0, weights);
  return weights;
}

// Visits every block, in slices of panels whose pages are then given back. One thread at a time has
// a range of inputs, and takes its panels in order.
void ForEachBlock(const StoredMatrix& matrix, ThreadShare& threads,
                  FunctionRef<void(int64_t panel, int64_t block)> visit) {
  constexpr int64_t kSliceBytes = int64_t{4} << 20;
  const PackedLayout& sizes = matrix.sizes;
  const int64_t unit_bytes = sizes.inputs * BitsOf(sizes.storage) / 8;
  const int64_t slice =
      matrix.inputs_first ? sizes.panels() : CeilDiv(kSliceBytes, sizes.panel_bytes());
  for (int64_t first = 0; first < sizes.panels(); first += slice) {
    const int64_t last = std::min(first + slice, sizes.panels());
    threads.ParallelFor(sizes.blocks(), (last - first) * kPanel * kBlock,
                        [&](int64_t begin, int64_t end) {
                          for (int64_t panel = first; panel < last; ++panel) {
                            for (int64_t block = begin; block < end; ++block) visit(panel, block);
                          }
                        });
    MappedFile::Evict(static_cast<const uint8_t*>(matrix.bytes) + first * kPanel * unit_bytes,
                      (std::min(last * kPanel, sizes.units) - first * kPanel) * unit_bytes);
  }
}

// Of the weights of one input.
struct Moments {
  double mean = 0;
  double square = 0;
};

std::vector<Moments> MomentsOf(const StoredMatrix& matrix, ThreadShare& threads) {
  std::vector<Moments> moments(matrix.sizes.blocks() * kBlock);
  const double share = 1 / static_cast<double>(matrix.sizes.units);
  ForEachBlock(matrix, threads, [&](int64_t panel, int64_t block) {
    FloatBlock by_unit;
    TransposeBlock(ReadBlock(matrix, panel, block), by_unit.data(), &by_unit[kPanel * kPanel]);
    for (int64_t half = 0; half < kBlock; half += kPanel) {
      std::array<float, kPanel> sums = {};
      std::array<float, kPanel> squares = {};
      for (int64_t unit = half; unit < half + kPanel; ++unit) {
        for (int64_t k = 0; k < kPanel; ++k) {
          sums[k] += by_unit[unit * kPanel + k];
          squares[k] += by_unit[unit * kPanel + k] * by_unit[unit * kPanel + k];
        }
      }
      for (int64_t k = 0; k < kPanel; ++k) {
        moments[block * kBlock + half + k].mean += sums[k] * share;
        moments[block * kBlock + half + k].square += squares[k] * share;
      }
    }
  });
  return moments;
}

// How much an error in each input's weights matters, with 1 for a usual input. The median is added,
// since an input that was idle while it was watched may not stay so.
std::vector<double> ImportanceOf(std::span<const float> activity, int64_t inputs) {
  std::vector<double> importance(inputs, 1);
  if (activity.empty() || !std::isfinite(std::reduce(activity.begin(), activity.end())))
    return importance;
  std::vector<float> sorted(activity.begin(), activity.end());
  std::ranges::nth_element(sorted, sorted.begin() + inputs / 2);
  const double median = sorted[inputs / 2];
  for (int64_t k = 0; k < inputs && median > 0; ++k)
    importance[k] = std::min((activity[k] + median) / (2 * median), 1e8);
  return importance;
}

// Inputs share a block's scale, so they are first made alike. Taking away their means saves heads
// such as GPT-2's, whose largest inputs have nearly the same weight in every unit. The factors go
// halfway to equal spreads, and favour important inputs as in Lin et al., "AWQ".
Status Quantize(const StoredMatrix& matrix, const PackedLayout& layout,
                std::span<const float> activity, ThreadShare& threads, uint8_t* packed) {
  const std::vector<Moments> moments = MomentsOf(matrix, threads);
  double usual = 0;
  for (const Moments& each : moments) usual += each.square / static_cast<double>(layout.inputs);
  if (!std::isfinite(usual)) return InvalidArgument("it has weights that are too large or NaN");
  const std::vector<double> importance = ImportanceOf(activity, layout.inputs);
  // Zero for the padding.
  std::vector<float> factors(moments.size());
  std::vector<float> inverses = factors;
  std::vector<float> means = factors;
  std::vector<float> costs = factors;
  for (int64_t k = 0; k < layout.inputs && usual > 0; ++k) {
    const auto [mean, square] = moments[k];
    const double variance = std::max(square - mean * mean, 1e-4 * usual);
    const double factor = std::pow(variance * usual / std::min(importance[k], 1e4), 0.25);
    factors[k] = static_cast<float>(factor);
    inverses[k] = static_cast<float>(1 / factor);
    means[k] = static_cast<float>(mean);
    costs[k] = static_cast<float>(importance[k] * factor * factor / usual);
  }
  std::memcpy(packed, factors.data(), layout.means_offset());
  std::memcpy(packed + layout.means_offset(), means.data(), layout.means_offset());
  ForEachBlock(matrix, threads, [&](int64_t panel, int64_t block) {
    FloatBlock weights = ReadBlock(matrix, panel, block);
    for (int64_t k = 0; k < kBlock; ++k) {
      const float mean = means[block * kBlock + k];
      const float inverse = inverses[block * kBlock + k];
      for (int64_t unit = 0; unit < kPanel; ++unit)
        weights[k * kPanel + unit] = (weights[k * kPanel + unit] - mean) * inverse;
    }
    QuantizeBlock(layout.storage, weights, &costs[block * kBlock],
                  packed + layout.OffsetOf(panel, block));
  });
  return OkStatus();
}

}  // namespace

Status Pack(const StoredMatrix& matrix, Storage storage, std::span<const float> activity,
            ThreadShare& threads, uint8_t* packed) {
  const PackedLayout layout = {storage, matrix.sizes.inputs, matrix.sizes.units};
  if (IsQuantized(storage)) return Quantize(matrix, layout, activity, threads, packed);
  ForEachBlock(matrix, threads, [&](int64_t panel, int64_t block) {
    CopyBlock(matrix, panel, block, packed + layout.OffsetOf(panel, block));
  });
  return OkStatus();
}

}  // namespace runnel::text::kernels
