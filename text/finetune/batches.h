// Deals examples into batches of similar lengths, which run in pieces of only a few shapes.

#pragma once

#include <cstdint>
#include <vector>

#include "runnel/text/finetune/chats.h"

namespace runnel::text::internal {

// One run of the model: examples as rows, padded at their ends.
struct Piece {
  int64_t rows;
  int64_t length;
  std::vector<int32_t> ids = {};
  std::vector<int32_t> labels = {};
};

class Batches {
 public:
  // There is at least one example, and they outlive this.
  Batches(const std::vector<Example>& examples, int64_t batch_size, int64_t seed);

  int64_t steps_per_epoch() const;
  // Of any piece.
  int64_t most_tokens() const;

  // They depend only on the step, from 0, and on the constructor's arguments.
  std::vector<Piece> PiecesOf(int64_t step);

 private:
  struct Bucket {
    int64_t length;
    int64_t rows = 1;
  };

  // The shortest that holds the example.
  const Bucket& BucketOf(size_t example) const;
  void Shuffle(int64_t epoch);

  const std::vector<Example>& examples_;
  const int64_t batch_size_;
  const int64_t seed_;
  std::vector<Bucket> buckets_;

  // Of one epoch: the examples from the longest bucket down, and where each batch begins.
  int64_t epoch_ = -1;
  std::vector<size_t> order_;
  std::vector<int64_t> starts_;
};

}  // namespace runnel::text::internal
