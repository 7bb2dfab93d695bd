#include "runnel/kernels/boosted_trees/quantile_summary.h"

#include <algorithm>
#include <utility>

namespace runnel {
namespace {

double TotalWeight(const QuantileSummary& summary) {
  return summary.empty() ? 0 : summary.back().max_rank;
}

// What `other`, whose first entry above the value is `next`, adds to the ranks of a value it lacks.
QuantileEntry Among(QuantileEntry entry, const QuantileSummary& other, size_t next) {
  if (next > 0) entry.min_rank += other[next - 1].min_rank + other[next - 1].weight;
  entry.max_rank +=
      next < other.size() ? other[next].max_rank - other[next].weight : TotalWeight(other);
  return entry;
}

}  // namespace

QuantileSummary Summarize(QuantileSummary entries) {
  std::ranges::stable_sort(entries, {}, &QuantileEntry::value);
  QuantileSummary summary;
  for (const QuantileEntry& entry : entries) {
    const double below = TotalWeight(summary);
    if (summary.empty() || summary.back().value != entry.value)
      summary.push_back({entry.value, 0, below, below});
    summary.back().weight += entry.weight;
    summary.back().max_rank += entry.weight;
  }
  return summary;
}

QuantileSummary Merged(const QuantileSummary& a, const QuantileSummary& b) {
  QuantileSummary merged;
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    if (j == b.size() || (i < a.size() && a[i].value < b[j].value)) {
      merged.push_back(Among(a[i++], b, j));
    } else if (i == a.size() || b[j].value < a[i].value) {
      merged.push_back(Among(b[j++], a, i));
    } else {
      merged.push_back({a[i].value, a[i].weight + b[j].weight, a[i].min_rank + b[j].min_rank,
                        a[i].max_rank + b[j].max_rank});
      ++i;
      ++j;
    }
  }
  return merged;
}

QuantileSummary Thinned(const QuantileSummary& summary, double size) {
  if (static_cast<double>(summary.size()) <= std::max(size, 2.0)) return summary;
  const double widest_gap = TotalWeight(summary) / size;
  QuantileSummary kept = {summary.front()};
  for (size_t i = 1; i + 1 < summary.size(); ++i) {
    const QuantileEntry& next = summary[i + 1];
    const double gap_without =
        next.max_rank - next.weight - kept.back().min_rank - kept.back().weight;
    if (gap_without > widest_gap) kept.push_back(summary[i]);
  }
  kept.push_back(summary.back());
  return kept;
}

std::vector<float> Quantiles(const QuantileSummary& summary, int64_t count) {
  std::vector<float> values;
  size_t at = 0;
  for (int64_t i = 0; i < count && !summary.empty(); ++i) {
    const double rank = TotalWeight(summary) * static_cast<double>(i) /
                        static_cast<double>(std::max<int64_t>(count - 1, 1));
    // On to the next entry while the rank is past the middle of the gap before it.
    while (i > 0 && at + 1 < summary.size() &&
           2 * rank >= summary[at].min_rank + summary[at].weight + summary[at + 1].max_rank -
                           summary[at + 1].weight)
      ++at;
    values.push_back(summary[at].value);
  }
  return values;
}

void QuantileStream::Add(QuantileSummary summary, double epsilon) {
  // Enough for 2^40 summaries.
  constexpr double kMostLevels = 40;
  for (QuantileSummary& level : levels_) {
    if (level.empty()) {
      level = std::move(summary);
      return;
    }
    summary = Thinned(Merged(std::exchange(level, {}), summary), kMostLevels / epsilon);
  }
  levels_.push_back(std::move(summary));
}

QuantileSummary QuantileStream::Take() {
  QuantileSummary all;
  for (const QuantileSummary& level : std::exchange(levels_, {})) all = Merged(all, level);
  return all;
}

}  // namespace runnel
