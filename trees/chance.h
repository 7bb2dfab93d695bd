// Random numbers that depend only on a seed and an index, so on no order of threads.

#pragma once

#include "runnel/training/data/stage.h"

namespace runnel::trees {

using data::internal::MixSeeds;

// Uniform in [0, 1), and the same in every build.
inline double Chance(uint64_t seed, uint64_t index) {
  return static_cast<double>(MixSeeds(seed, index) >> 11) * 0x1p-53;
}

}  // namespace runnel::trees
