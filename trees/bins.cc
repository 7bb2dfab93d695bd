#include "runnel/trees/bins.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/memory.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/chance.h"
#include "runnel/trees/ordered_bits.h"

namespace runnel::trees {
namespace {

constexpr int64_t kSampleSize = 1 << 17;

// A radix sort, several times as fast as std::sort at these sizes.
void Sort(std::vector<float>& values) {
  constexpr int kBits = 11;
  std::vector<float> other(values.size());
  for (int shift = 0; shift < 32; shift += kBits) {
    const auto digit = [shift](float value) {
      return OrderedBits(value) >> shift & ((1 << kBits) - 1);
    };
    std::array<uint32_t, 1 << kBits> starts = {};
    for (const float value : values) ++starts[digit(value)];
    if (std::ranges::max(starts) == values.size()) continue;
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const float value : values) other[starts[digit(value)]++] = value;
    values.swap(other);
  }
}

void Sort(std::vector<double>& values) { std::ranges::sort(values); }

// One from each of so many stretches of rows.
template <typename T>
std::vector<T> SortedSample(std::span<const T> values) {
  const int64_t size = std::min(std::ssize(values), kSampleSize);
  std::vector<T> sample;
  sample.reserve(size);
  for (int64_t i = 0; i < size; ++i) {
    const IndexRange stretch =
        size < kSampleSize ? IndexRange{i, i + 1} : SplitEvenly(std::ssize(values), size, i);
    const T value =
        values[stretch.begin + (stretch.size() > 1 ? MixSeeds(0, i) % stretch.size() : 0)];
    if (!std::isnan(value)) sample.push_back(value + 0.0F);
  }
  Sort(sample);
  return sample;
}

// At least `low`, and below `high`.
template <typename T>
T Between(T low, T high) {
  const T middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

// Bins of about equal counts. A value that would fill one alone gets its own, and the others share
// what is left.
template <typename T>
std::vector<T> ChooseTops(const std::vector<T>& sorted, int64_t bins) {
  struct Run {
    T value;
    int64_t count;
  };
  std::vector<Run> runs;
  for (const T value : sorted) {
    if (runs.empty() || runs.back().value != value) runs.push_back({value, 0});
    ++runs.back().count;
  }
  const auto is_heavy = [&](const Run& run) { return run.count * bins >= std::ssize(sorted); };
  int64_t light_rows = 0;
  for (const Run& run : runs) light_rows += is_heavy(run) ? 0 : run.count;
  int64_t light_bins = bins - std::ranges::count_if(runs, is_heavy);

  std::vector<T> tops;
  int64_t filled = 0;
  for (int64_t i = 0; i + 1 < std::ssize(runs) && std::ssize(tops) + 1 < bins; ++i) {
    const bool heavy = is_heavy(runs[i]);
    filled += heavy ? 0 : runs[i].count;
    const bool each_fits = std::ssize(runs) - i <= bins - std::ssize(tops);
    const bool is_full = (2 * filled + runs[i + 1].count) * light_bins >= 2 * light_rows;
    if (!heavy && !each_fits && !is_full && !is_heavy(runs[i + 1])) continue;
    tops.push_back(Between(runs[i].value, runs[i + 1].value));
    light_rows -= std::exchange(filled, 0);
    light_bins -= heavy ? 0 : 1;
  }
  tops.push_back(INFINITY);
  return tops;
}

// Binary searches without branches, several at a time so that their loads overlap.
void AppendBins(std::span<const float> values, const std::vector<float>& tops,
                std::vector<uint8_t>& column) {
  constexpr size_t kAtOnce = 8;
  std::array<float, kMaxBins> padded;
  padded.fill(INFINITY);
  std::ranges::copy(tops, padded.begin());
  const auto first_step = static_cast<uint32_t>(std::bit_ceil(tops.size()) / 2);
  column.resize(column.size() + values.size());
  for (uint8_t* to = column.data() + column.size() - values.size(); !values.empty();
       to += kAtOnce) {
    const size_t count = std::min(values.size(), kAtOnce);
    float x[kAtOnce];
    uint32_t below[kAtOnce] = {};
    for (size_t i = 0; i < kAtOnce; ++i) x[i] = values[std::min(i, count - 1)];
    for (uint32_t step = first_step; step > 0; step /= 2) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kAtOnce; ++i)
        below[i] += step & -static_cast<uint32_t>(x[i] > padded[below[i] + step - 1]);
    }
    for (size_t i = 0; i < count; ++i)
      to[i] = static_cast<uint8_t>(below[i] + (std::isnan(x[i]) ? 0 : 1));
    values = values.subspan(count);
  }
}

// Whether different values that round to one float would fill a quarter of a bin.
bool IsBlurred(const std::vector<double>& sorted) {
  const size_t span = std::max<size_t>(sorted.size() / (size_t{4} * kMaxBins), 1);
  for (size_t i = span; i < sorted.size(); ++i) {
    if (sorted[i - span] != sorted[i] &&
        static_cast<float>(sorted[i - span]) == static_cast<float>(sorted[i]))
      return true;
  }
  return false;
}

// For ForestFeature::cuts: the borders of the column's bins if floats would blur those, or none.
std::vector<double> PreciseCuts(const Column& column, int max_bins) {
  if (column.precise.empty()) return {};
  std::vector<double> numbers(column.values.size());
  for (size_t row = 0; row < numbers.size(); ++row) numbers[row] = column.NumberAt(row);
  const std::vector<double> sample = SortedSample<double>(numbers);
  if (!IsBlurred(sample)) return {};
  std::vector<double> cuts = ChooseTops(sample, std::min(max_bins, kMaxBins - 1));
  cuts.pop_back();
  return cuts;
}

}  // namespace

ForestFeature FeatureOf(const Column& column, int max_bins) {
  ForestFeature feature = {
      .name = column.name, .is_categorical = column.is_text, .format = column.format};
  if (!column.is_text) {
    feature.cuts = PreciseCuts(column, max_bins);
    return feature;
  }
  std::vector<CategoryCount> counts = CountCategories(column);
  const auto is_single = [](const CategoryCount& count) { return count.rows == 1; };
  int64_t rows = 0;
  for (const CategoryCount& count : counts) rows += count.rows;
  int64_t novel_rows = std::ranges::count_if(counts, is_single);
  if (counts.size() >= kMaxBins) std::erase_if(counts, is_single);
  std::ranges::sort(counts, {},
                    [](const CategoryCount& count) { return std::pair(-count.rows, count.name); });
  for (; counts.size() > kMaxCategories; counts.pop_back()) novel_rows += counts.back().rows;
  for (const CategoryCount& count : counts) feature.categories.emplace_back(count.name);
  std::ranges::sort(feature.categories);
  if (rows > 0)
    feature.repeat_share = 1 - static_cast<float>(novel_rows) / static_cast<float>(rows);
  return feature;
}

BinnedFeature BinnedFeature::Of(const ForestFeature& feature, const FeatureColumn& training,
                                const FeatureColumn& validation, int max_bins) {
  BinnedFeature binned = {feature.is_categorical};
  if (!feature.is_categorical)
    binned.tops = ChooseTops(SortedSample(training.values), std::min(max_bins, kMaxBins - 1));
  binned.count =
      1 + static_cast<int>(feature.is_categorical ? feature.categories.size() : binned.tops.size());
  binned.column.reserve(training.values.size() + validation.values.size());
  for (const FeatureColumn* part : {&training, &validation}) {
    if (binned.is_wide()) {
      binned.column.resize(binned.column.size() + part->values.size());
      for (int64_t row = 0; row < std::ssize(part->values); ++row)
        binned.wide_column.push_back(part->BitAt(row));
    } else if (feature.is_categorical) {
      for (int64_t row = 0; row < std::ssize(part->values); ++row)
        binned.column.push_back(static_cast<uint8_t>(part->BitAt(row)));
    } else {
      AppendBins(part->values, binned.tops, binned.column);
    }
  }
  return binned;
}

Status BinnedTable::MakePanels(ThreadShare& threads) {
  constexpr int64_t kRowsAtOnce = 512;
  for (int first_feature = 0; first_feature < std::ssize(features); first_feature += kWidestPanel) {
    const int width = std::min(kWidestPanel, static_cast<int>(features.size()) - first_feature);
    const int64_t stride = std::bit_ceil(std::max<unsigned>(width, 8));
    RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateAligned(training_rows * stride));
    const Panel& panel =
        panels.emplace_back(Panel{first_feature, width, stride, std::move(memory)});
    threads.ParallelFor(training_rows, 8 * stride, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kRowsAtOnce) {
        const int64_t last = std::min(end, first + kRowsAtOnce);
        std::fill(panel.bins() + first * stride, panel.bins() + last * stride, 0);
        for (int f = 0; f < panel.width; ++f) {
          const uint8_t* const from = features[panel.first_feature + f].column.data();
          uint8_t* const to = panel.bins() + f;
          for (int64_t row = first; row < last; ++row) to[row * stride] = from[row];
        }
      }
    });
  }
  return OkStatus();
}

}  // namespace runnel::trees
