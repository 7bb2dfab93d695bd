// The trainer's vectorized loops. Arrays of rows must have kSlack more elements than rows.

#pragma once

#include <cstdint>

#include "runnel/trees/sums.h"

namespace runnel::trees {

inline constexpr int kSlack = 16;

// What a tree is fitted to. Each pointer is to the first row of a stretch.
struct Objective {
  enum Kind { kSquaredError, kLogistic, kSoftmax, kPinball, kPoisson, kGiven };

  Kind kind;
  const float* logits;
  const float* labels;
  // Null if each is 1.
  const float* weights;
  // For the softmax: the class of these logits, and each row's LogSumExp over all classes.
  float label;
  const float* normalizers;
  // For the pinball loss.
  double quantile;
  // For kGiven, with the weights already in them.
  const float* gradients;
  const float* hessians;
};

struct Magnitudes {
  double gradient;
  double hessian;
};

// In units.
struct ScanLimits {
  float l1;
  float l2;
  // Of each side. At least 1.
  int32_t least_hessian;
};

// The sum of both sides' gradient^2 / Hessian, and the last bin on the left. -1 if none is better.
struct Cut {
  float score;
  int bin;
};

struct TrainingLoops {
  // Writes each row's Hessian and gradient as two floats, and sums their magnitudes.
  Magnitudes (*differentiate)(const Objective& objective, int64_t rows, Sums* out);
  // Turns those into units in place. It rounds up or down in proportion, by a sequence that starts
  // at `dither`, so that small values count on average.
  void (*quantize)(Sums* derivatives, int64_t rows, Units units, uint32_t dither);
  // Each class's logits are `stride` after the last's.
  void (*log_sum_exp)(const float* logits, int64_t stride, int64_t classes, int64_t rows,
                      float* out);
  // The first of the best cuts of `bins` that score above `to_beat`, with `start` on the left too.
  Cut (*best_cut)(const Sums* bins, int count, Sums start, Sums total, const ScanLimits& limits,
                  float to_beat);
};

const TrainingLoops& GetTrainingLoops();

}  // namespace runnel::trees
