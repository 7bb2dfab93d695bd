// The discrete Fourier transform of any length, in O(n log n), for a few signals at a time.

#pragma once

#include <complex>
#include <span>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// A complex number from each of several signals, which fill the lanes of a vector. So no step of
// the transform shuffles, whatever its length. Every CPU that Runnel runs on has vectors this wide.
template <typename T>
struct ComplexLanes {
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr int kCount = sizeof(Vector) / sizeof(T);

  Vector real;
  Vector imag;
};

// For float and double. Threads may share one.
template <typename T>
class FourierPlan {
 public:
  using Lanes = ComplexLanes<T>;

  // The length is at least 1. Throws a StatusError if the tables do not fit in memory.
  explicit FourierPlan(int64_t length);

  int64_t work_size() const { return 2 * size_; }

  // Transforms the signals at the start of `work`, and gives the place in it that has the results.
  std::span<const Lanes> Run(Lanes* work) const;

 private:
  // The transform of length size_. The result is in `from` or `to`, and the other is overwritten.
  Lanes* RunStages(Lanes* from, Lanes* to) const;

  int64_t length_;
  // The length itself if it has only small factors, or else that of a convolution that gives the
  // same, by Bluestein's method.
  int64_t size_;
  std::vector<int> radices_;
  // exp(-2 pi i k / size_).
  Tensor roots_;
  // For the convolution: exp(-pi i k^2 / length_), and the transform of its filter.
  Tensor chirp_;
  Tensor filter_;
};

}  // namespace runnel
