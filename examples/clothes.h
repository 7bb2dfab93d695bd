// Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research: grey pictures
// of clothes, 60,000 for training and 10,000 for testing.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runnel/runnel.h"

namespace examples {

inline constexpr int64_t kSide = 28;
inline constexpr int64_t kClasses = 10;

struct Batch {
  // float [n, 28, 28, 1], from 0 to 1.
  runnel::Tensor images;
  // int64 [n].
  runnel::Tensor labels;
};

class Clothes {
 public:
  // `part` is "train" or "t10k".
  static runnel::StatusOr<Clothes> Load(const std::string& folder, const std::string& part);

  // At least 1.
  int64_t size() const { return std::ssize(labels_); }

  runnel::StatusOr<Batch> Pick(std::span<const int64_t> examples) const;
  // Up to `count` examples in a row.
  runnel::StatusOr<Batch> Slice(int64_t first, int64_t count) const;

 private:
  std::vector<uint8_t> pixels_;
  std::vector<uint8_t> labels_;
};

// Passes over the examples, each in a new order. A step's batch depends only on the step and the
// seed, so there is no position to save in a checkpoint.
class ShuffledBatches {
 public:
  ShuffledBatches(const Clothes& data, int64_t batch_size, int64_t seed)
      : data_(data), batch_size_(batch_size), seed_(seed) {}

  runnel::StatusOr<Batch> ForStep(int64_t step);

 private:
  void Shuffle(int64_t epoch);

  const Clothes& data_;
  const int64_t batch_size_;
  const int64_t seed_;
  int64_t epoch_ = -1;
  std::vector<int64_t> order_;
};

}  // namespace examples
