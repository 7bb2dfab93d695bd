#include "runnel/training/trees/histogram.h"

#include <algorithm>
#include <array>
#include <utility>

namespace runnel::trees {
namespace {

// The bins of a group of features are one word, and their sums stay in the first-level cache.
constexpr int kGroupWidth = sizeof(uint64_t);
constexpr int kMostGroups = kWidestPanel / kGroupWidth;
constexpr size_t kRowsAtOnce = 2048;
constexpr size_t kRowsAhead = 32;

// Some rows, side by side. Each list has a spare entry to read ahead into.
struct Gathered {
  Sums derivatives[kRowsAtOnce + 8];
  uint64_t bins[kMostGroups][kRowsAtOnce + 8];
};

template <int kWidth>
inline void AddRow(uint64_t bins, Sums addend, Sums* sums) {
#pragma GCC unroll 8
  for (int f = 0; f < kWidth; ++f) sums[f * Histogram::kStride + (bins >> 8 * f & 0xFF)] += addend;
}

// The first group is summed while the rows are fetched, which hides the wait for memory.
template <int kWidth>
void GatherAndAdd(const Panel& panel, std::span<const int32_t> rows, size_t count,
                  const Sums* derivatives, Gathered& to, Sums* sums) {
  const auto* const bins = reinterpret_cast<const uint64_t*>(panel.bins());
  const int64_t words = panel.stride / kGroupWidth;
  for (size_t i = 0; i < count; ++i) {
    const int32_t ahead = rows[std::min(i + kRowsAhead, rows.size() - 1)];
    __builtin_prefetch(bins + ahead * words);
    __builtin_prefetch(derivatives + ahead);
    const uint64_t* const row = bins + rows[i] * words;
    const Sums addend = derivatives[rows[i]];
    const uint64_t first_group = row[0];
    if (words > 1) {
      to.derivatives[i] = addend;
      to.bins[1][i] = row[1];
    }
    if (words > 2) {
      to.bins[2][i] = row[2];
      to.bins[3][i] = row[3];
    }
    AddRow<kWidth>(first_group, addend, sums);
  }
}

// The next row's bins are loaded before this row's sums are stored, so that they wait for nothing.
template <int kWidth>
void AddGathered(const uint64_t* bins, const Sums* derivatives, size_t count, Sums* sums) {
  uint64_t next = bins[0];
  for (size_t i = 0; i < count; ++i)
    AddRow<kWidth>(std::exchange(next, bins[i + 1]), derivatives[i], sums);
}

template <int... kIndices>
constexpr auto AddersOf(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::pair(std::array{GatherAndAdd<kIndices + 1>...},
                   std::array{AddGathered<kIndices + 1>...});
}

// By width, from 1.
constexpr auto kAdders = AddersOf(std::make_integer_sequence<int, kGroupWidth>());

}  // namespace

void Histogram::Clear(const Panel& panel) {
  for (int f = panel.first_feature; f < panel.first_feature + panel.width; ++f)
    std::fill_n(&sums_[f * kStride], table_->features[f].count, 0);
}

void Histogram::AddRows(const Panel& panel, std::span<const int32_t> rows,
                        const Sums* derivatives) {
  Gathered gathered;
  Sums* const sums = &sums_[panel.first_feature * kStride];
  while (!rows.empty()) {
    const size_t count = std::min(rows.size(), kRowsAtOnce);
    kAdders.first[std::min(panel.width, kGroupWidth) - 1](panel, rows, count, derivatives, gathered,
                                                          sums);
    for (int first = kGroupWidth; first < panel.width; first += kGroupWidth) {
      uint64_t* const bins = gathered.bins[first / kGroupWidth];
      bins[count] = 0;
      kAdders.second[std::min(panel.width - first, kGroupWidth) - 1](bins, gathered.derivatives,
                                                                     count, sums + first * kStride);
    }
    rows = rows.subspan(count);
  }
}

void Histogram::Add(const Histogram& other, int feature) {
  Sums* const to = &sums_[feature * kStride];
  std::transform(to, to + table_->features[feature].count, other.of(feature), to, std::plus());
}

void Histogram::Subtract(const Histogram& other, int feature) {
  Sums* const to = &sums_[feature * kStride];
  std::transform(to, to + table_->features[feature].count, other.of(feature), to, std::minus());
}

}  // namespace runnel::trees
