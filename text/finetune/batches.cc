#include "runnel/text/finetune/batches.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <random>

#include "runnel/core/base/arithmetic.h"

namespace runnel::text::internal {
namespace {

// A piece has at most so many tokens, or else one example. More would hardly speed up the matmuls,
// and each token's activations are kept for the backward pass.
constexpr int64_t kPieceTokens = 384;
// A session keeps so many plans, however large they are.
constexpr int kMaxBuckets = 8;

// The lengths that leave the least padding, in order. Each must save a piece's worth, since it
// costs a plan, and may leave a piece part empty.
std::vector<int64_t> ChooseLengths(const std::vector<Example>& examples) {
  int64_t longest = 0;
  for (const Example& each : examples) longest = std::max(longest, std::ssize(each.ids));
  // With 32 candidates to an octave, there are a few hundred at most.
  std::map<int64_t, int64_t> counts;
  for (const Example& each : examples) {
    const auto unit = std::max<int64_t>(std::bit_floor(each.ids.size()) / 32, 1);
    ++counts[std::min(RoundUp(std::ssize(each.ids), unit), longest)];
  }
  const std::vector<std::pair<int64_t, int64_t>> candidates(counts.begin(), counts.end());

  struct Choice {
    int64_t cost = 0;
    std::vector<int64_t> lengths = {};
  };
  // For the first i candidates. Each round allows one more bucket.
  std::vector<Choice> best(candidates.size() + 1, {.cost = INT64_MAX / 2});
  best[0] = {};
  for (int round = 0; round < kMaxBuckets; ++round) {
    for (size_t end = candidates.size(); end > 0; --end) {
      const int64_t length = candidates[end - 1].first;
      int64_t tokens = kPieceTokens;
      for (size_t begin = end; begin-- > 0;) {
        tokens += candidates[begin].second * length;
        if (best[begin].cost + tokens >= best[end].cost) continue;
        best[end] = {best[begin].cost + tokens, best[begin].lengths};
        best[end].lengths.push_back(length);
      }
    }
  }
  return best.back().lengths;
}

}  // namespace

Batches::Batches(const std::vector<Example>& examples, int64_t batch_size, int64_t seed)
    : examples_(examples), batch_size_(batch_size), seed_(seed) {
  for (const int64_t length : ChooseLengths(examples)) buckets_.push_back({length});
  std::map<int64_t, int64_t> counts;
  for (size_t i = 0; i < examples.size(); ++i) ++counts[BucketOf(i).length];
  for (auto& [length, rows] : buckets_) {
    rows = std::clamp<int64_t>(kPieceTokens / length, 1, counts[length]);
    while (std::min(batch_size, std::ssize(examples)) % rows != 0) --rows;
  }
}

int64_t Batches::steps_per_epoch() const { return CeilDiv(std::ssize(examples_), batch_size_); }

int64_t Batches::most_tokens() const {
  int64_t most = 0;
  for (const auto& [length, rows] : buckets_) most = std::max(most, rows * length);
  return most;
}

const Batches::Bucket& Batches::BucketOf(size_t example) const {
  return *std::ranges::lower_bound(buckets_, std::ssize(examples_[example].ids), {},
                                   &Bucket::length);
}

void Batches::Shuffle(int64_t epoch) {
  std::seed_seq seeds = {seed_, seed_ >> 32, epoch};
  std::mt19937_64 random(seeds);
  order_.resize(examples_.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::shuffle(order_, random);
  std::ranges::stable_sort(order_, std::greater(), [&](size_t i) { return BucketOf(i).length; });
  starts_.clear();
  for (int64_t i = 0; i < steps_per_epoch(); ++i) starts_.push_back(i * batch_size_);
  std::ranges::shuffle(starts_, random);
  epoch_ = epoch;
}

std::vector<Piece> Batches::PiecesOf(int64_t step) {
  if (step / steps_per_epoch() != epoch_) Shuffle(step / steps_per_epoch());
  int64_t next = starts_[step % steps_per_epoch()];
  const int64_t end = std::min(next + batch_size_, std::ssize(order_));
  std::vector<Piece> pieces;
  while (next < end) {
    const auto [length, rows] = BucketOf(order_[next]);
    Piece& piece = pieces.emplace_back(rows, length);
    piece.ids.resize(rows * length);
    piece.labels.resize(rows * length, kUnscored);
    for (int64_t row = 0; row < rows && next < end; ++row) {
      const Example& example = examples_[order_[next++]];
      std::ranges::copy(example.ids, piece.ids.begin() + row * length);
      std::ranges::copy(example.labels, piece.labels.begin() + row * length);
    }
  }
  return pieces;
}

}  // namespace runnel::text::internal
