#include "runnel/kernels/signal/fourier_plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>
#include <optional>
#include <utility>

#include "runnel/core/framework/complex.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

template <typename T>
ComplexLanes<T> operator+(ComplexLanes<T> a, ComplexLanes<T> b) {
  return {a.real + b.real, a.imag + b.imag};
}
template <typename T>
ComplexLanes<T> operator-(ComplexLanes<T> a, ComplexLanes<T> b) {
  return {a.real - b.real, a.imag - b.imag};
}
template <typename T>
ComplexLanes<T> operator*(ComplexLanes<T> a, T b) {
  return {a.real * b, a.imag * b};
}
template <typename T>
ComplexLanes<T> operator*(ComplexLanes<T> a, std::complex<T> b) {
  return {a.real * b.real() - a.imag * b.imag(), a.real * b.imag() + a.imag * b.real()};
}
template <typename T>
ComplexLanes<T> TimesI(ComplexLanes<T> a) {
  return {-a.imag, a.real};
}
template <typename T>
ComplexLanes<T> Conjugate(ComplexLanes<T> a) {
  return {a.real, -a.imag};
}

// The transform of `Radix` numbers. `roots` has the powers of their root of unity.
template <size_t Radix, typename T>
[[gnu::always_inline]] inline std::array<ComplexLanes<T>, Radix> Butterfly(
    const std::array<ComplexLanes<T>, Radix>& x, const std::array<std::complex<T>, Radix>& roots) {
  if constexpr (Radix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (Radix == 4) {
    const ComplexLanes<T> turned = TimesI(x[1] - x[3]);
    return {(x[0] + x[2]) + (x[1] + x[3]), (x[0] - x[2]) - turned, (x[0] + x[2]) - (x[1] + x[3]),
            (x[0] - x[2]) + turned};
  } else {
    // Terms j and Radix - j have conjugate roots, and so have results k and Radix - k.
    std::array<ComplexLanes<T>, Radix> y;
    y[0] = x[0];
#pragma GCC unroll 3
    for (size_t k = 1; k <= Radix / 2; ++k) {
      ComplexLanes<T> even = x[0];
      ComplexLanes<T> odd = {};
#pragma GCC unroll 3
      for (size_t j = 1; j <= Radix / 2; ++j) {
        even = even + (x[j] + x[Radix - j]) * roots[j * k % Radix].real();
        odd = odd + (x[j] - x[Radix - j]) * roots[j * k % Radix].imag();
      }
      y[0] = y[0] + (x[k] + x[Radix - k]);
      y[k] = even + TimesI(odd);
      y[Radix - k] = even - TimesI(odd);
    }
    return y;
  }
}

// One stage of Stockham's method, which leaves the results in order. It splits each of `count`
// interleaved transforms into `Radix` shorter ones.
template <size_t Radix, typename T>
void Stage(const ComplexLanes<T>* __restrict from, ComplexLanes<T>* __restrict to, size_t count,
           std::span<const std::complex<T>> roots) {
  const size_t part = roots.size() / Radix;
  std::array<std::complex<T>, Radix> own_roots;
  for (size_t k = 0; k < Radix; ++k) own_roots[k] = roots[k * part];
  for (size_t first = 0; first < part; first += count) {
    for (size_t i = 0; i < count; ++i) {
      std::array<ComplexLanes<T>, Radix> x;
#pragma GCC unroll 7
      for (size_t k = 0; k < Radix; ++k) x[k] = from[first + k * part + i];
      x = Butterfly(x, own_roots);
#pragma GCC unroll 7
      for (size_t k = 0; k < Radix; ++k)
        to[first * Radix + k * count + i] = k == 0 ? x[0] : x[k] * roots[first * k];
    }
  }
}

// Radices whose product is the length, or nothing if it has a large factor.
std::optional<std::vector<int>> RadicesOf(int64_t length) {
  std::vector<int> radices;
  for (const int radix : {4, 2, 3, 5, 7}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

// The first of 2^k, 3 * 2^k and 5 * 2^k that is at least that long.
int64_t FastLengthFrom(int64_t length) {
  const auto multiple_of = [&](uint64_t odd) {
    return odd * std::bit_ceil((length - 1) / odd + 1);
  };
  return static_cast<int64_t>(std::min({multiple_of(1), multiple_of(3), multiple_of(5)}));
}

template <typename T, typename Formula>
Tensor Table(int64_t size, const Formula& formula) {
  Tensor table = *AllocateTensor(kDTypeOf<std::complex<T>>, {size});
  auto* const values = static_cast<std::complex<T>*>(MutableData(table));
  for (int64_t k = 0; k < size; ++k) values[k] = std::complex<T>(formula(k));
  return table;
}

// The angle is in turns, clockwise.
std::complex<double> Root(int64_t numerator, int64_t denominator) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(numerator) /
                             static_cast<double>(denominator));
}

}  // namespace

template <typename T>
FourierPlan<T>::FourierPlan(int64_t length)
    : length_(length),
      size_(RadicesOf(length) ? length : FastLengthFrom(2 * length - 1)),
      radices_(RadicesOf(size_).value_or(std::vector<int>())),
      roots_(Table<T>(size_, [&](int64_t k) { return Root(k, size_); })) {
  if (size_ == length_) return;
  // k^2, without its whole turns.
  int64_t square = 0;
  chirp_ = Table<T>(length, [&](int64_t k) {
    return Root(std::exchange(square, (square + 2 * k + 1) % (2 * length)), 2 * length);
  });
  Tensor memory = *Tensor::Zeros(DType::kUInt8, {work_size() * int64_t{sizeof(Lanes)}});
  auto* const work = static_cast<Lanes*>(MutableData(memory));
  for (int64_t k = 0; const std::complex<T> value : *chirp_.values<std::complex<T>>()) {
    work[k].real[0] = value.real();
    work[k].imag[0] = -value.imag();
    work[(size_ - k) % size_] = work[k];
    ++k;
  }
  const Lanes* const spectrum = RunStages(work, work + size_);
  filter_ = Table<T>(size_, [&](int64_t k) {
    return std::complex<T>(spectrum[k].real[0], spectrum[k].imag[0]) / static_cast<T>(size_);
  });
}

template <typename T>
auto FourierPlan<T>::RunStages(Lanes* from, Lanes* to) const -> Lanes* {
  const std::span roots = *roots_.values<std::complex<T>>();
  size_t count = 1;
  for (const int radix : radices_) {
    const auto stage = radix == 2   ? Stage<2, T>
                       : radix == 3 ? Stage<3, T>
                       : radix == 4 ? Stage<4, T>
                       : radix == 5 ? Stage<5, T>
                                    : Stage<7, T>;
    stage(from, to, count, roots);
    std::swap(from, to);
    count *= radix;
  }
  return from;
}

template <typename T>
auto FourierPlan<T>::Run(Lanes* work) const -> std::span<const Lanes> {
  if (size_ == length_) return std::span(RunStages(work, work + size_), length_);
  const std::span chirp = *chirp_.values<std::complex<T>>();
  const std::span filter = *filter_.values<std::complex<T>>();
  for (int64_t k = 0; k < size_; ++k) work[k] = k < length_ ? work[k] * chirp[k] : Lanes{};
  // The inverse transform is the conjugate of the transform of the conjugate.
  const Lanes* const spectrum = RunStages(work, work + size_);
  for (int64_t k = 0; k < size_; ++k) work[k] = Conjugate(spectrum[k] * filter[k]);
  const Lanes* const convolved = RunStages(work, work + size_);
  for (int64_t k = 0; k < length_; ++k) work[k] = Conjugate(convolved[k]) * chirp[k];
  return std::span(work, length_);
}

template class FourierPlan<float>;
template class FourierPlan<double>;

}  // namespace runnel
