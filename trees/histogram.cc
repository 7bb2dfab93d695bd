#include "runnel/trees/histogram.h"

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

void AddToPanel(const Panel& panel, std::span<const int32_t> rows, const Sums* derivatives,
                Sums* sums) {
  Gathered gathered;
  while (!rows.empty()) {
    const size_t count = std::min(rows.size(), kRowsAtOnce);
    kAdders.first[std::min(panel.width, kGroupWidth) - 1](panel, rows, count, derivatives, gathered,
                                                          sums);
    for (int first = kGroupWidth; first < panel.width; first += kGroupWidth) {
      uint64_t* const bins = gathered.bins[first / kGroupWidth];
      bins[count] = 0;
      kAdders.second[std::min(panel.width - first, kGroupWidth) - 1](
          bins, gathered.derivatives, count, sums + first * Histogram::kStride);
    }
    rows = rows.subspan(count);
  }
}

}  // namespace

Histogram::Histogram(const BinnedTable& table) : table_(&table) {
  const int64_t narrow = std::ssize(table.features) * kStride;
  int64_t size = narrow;
  for (const BinnedFeature& feature : table.features) {
    starts_.push_back(feature.is_wide() ? size : std::ssize(starts_) * kStride);
    size += feature.is_wide() ? feature.count + 1 : 0;
  }
  sums_.resize(size);
  if (size > narrow || !table.ones.empty()) rows_.resize(size);
}

Bins Histogram::of(int feature) const {
  const BinnedFeature& binned = table_->features[feature];
  const int64_t start = starts_[feature];
  if (binned.is_wide()) return {&sums_[start], &rows_[start], rows_[start + binned.count]};
  return {&sums_[start], table_->ones.empty() ? nullptr : &rows_[start], 0};
}

void Histogram::Clear(const Panel& panel) {
  for (int f = panel.first_feature; f < panel.first_feature + panel.width; ++f) {
    const BinnedFeature& feature = table_->features[f];
    std::fill_n(&sums_[starts_[f]], feature.count, 0);
    if (rows_.empty()) continue;
    std::fill_n(&rows_[starts_[f]], feature.count + 1, 0);
    // The panel's zeros for a wide feature add up here.
    sums_[f * kStride] = rows_[f * kStride] = 0;
  }
}

void Histogram::AddRows(const Panel& panel, std::span<const int32_t> rows,
                        const Sums* derivatives) {
  AddToPanel(panel, rows, derivatives, &sums_[panel.first_feature * kStride]);
  if (rows_.empty()) return;
  if (!table_->ones.empty())
    AddToPanel(panel, rows, table_->ones.data(), &rows_[panel.first_feature * kStride]);
  for (int f = panel.first_feature; f < panel.first_feature + panel.width; ++f) {
    if (table_->features[f].is_wide()) AddWideRows(f, rows, derivatives);
  }
}

// The gradients' magnitudes sum to less than 2^31, so their squares fit.
void Histogram::AddWideRows(int feature, std::span<const int32_t> rows, const Sums* derivatives) {
  const uint16_t* const bins = table_->features[feature].wide_column.data();
  Sums* const sums = &sums_[starts_[feature]];
  int64_t* const counts = &rows_[starts_[feature]];
  int64_t squares = 0;
  for (const int32_t row : rows) {
    const Sums addend = derivatives[row];
    sums[bins[row]] += addend;
    ++counts[bins[row]];
    squares += int64_t{GradientOf(addend)} * GradientOf(addend);
  }
  counts[table_->features[feature].count] += squares;
}

template <typename Operation>
void Histogram::Combine(const Histogram& other, int feature, Operation operation) {
  const BinnedFeature& binned = table_->features[feature];
  const auto combine = [&](std::vector<int64_t> Histogram::* list, int count) {
    int64_t* const to = &(this->*list)[starts_[feature]];
    std::transform(to, to + count, &(other.*list)[starts_[feature]], to, operation);
  };
  combine(&Histogram::sums_, binned.count);
  if (binned.is_wide() || !table_->ones.empty()) combine(&Histogram::rows_, binned.count + 1);
}

void Histogram::Add(const Histogram& other, int feature) { Combine(other, feature, std::plus()); }

void Histogram::Subtract(const Histogram& other, int feature) {
  Combine(other, feature, std::minus());
}

}  // namespace runnel::trees
