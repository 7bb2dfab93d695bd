// Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research: grey pictures
// of clothes, 60,000 for training and 10,000 for testing.

#pragma once

#include <cstdint>
#include <string>

#include "runnel/runnel.h"

namespace examples {

inline constexpr int64_t kSide = 28;
inline constexpr int64_t kClasses = 10;
inline constexpr int64_t kBatchSize = 128;

// Which part of each training batch a process takes.
struct Share {
  int count = 1;
  int index = 0;
};

// A batch is float images [n, 28, 28, 1], from 0 to 1, and int64 labels [n].
struct Clothes {
  static runnel::StatusOr<Clothes> Load(const std::string& folder, int64_t seed, Share share = {});

  // Passes without end, each in a new order.
  runnel::data::Dataset training_batches;
  runnel::data::Dataset test_batches;
};

}  // namespace examples
