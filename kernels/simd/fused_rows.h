// Loops that do several things to a row in one pass over memory.

#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace runnel::simd {

// log(sum(exp(x))) in two parts, which keeps its precision when it is close to an element.
template <typename T>
struct LogSumExp {
  T largest;
  T log_of_rest;
};

template <typename T>
struct AdamStep {
  // With the bias correction.
  T rate;
  T beta1;
  T beta2;
  T epsilon;
  bool nesterov;
};

template <typename T>
struct MomentumStep {
  T rate;
  T momentum;
  bool nesterov;
};

template <typename T>
using RowPair = std::pair<const T*, const T*>;

template <typename T>
struct FusedRows {
  // The row must not be empty.
  LogSumExp<T> (*softmax)(const T* x, T* y, int64_t count);

  // Where x equals `largest`, moves the value in `pending` into `dx`.
  void (*route_to_largest)(const T* x, const T* largest, T* pending, T* dx, int64_t count);

  // y += factor * x.
  void (*add_scaled)(T factor, const T* x, T* y, int64_t count);
  // y += a * b.
  void (*add_product)(const T* a, const T* b, T* y, int64_t count);
  // y = the sum of the products of the pairs.
  void (*sum_products)(std::span<const RowPair<T>> pairs, T* y, int64_t count);

  void (*momentum)(const MomentumStep<T>& step, const T* gradient, T* weights, T* velocity,
                   int64_t count);
  void (*adam)(const AdamStep<T>& step, const T* gradient, T* weights, T* m, T* v, int64_t count);
};

// For float and double, and the best instruction set that the CPU has.
template <typename T>
const FusedRows<T>& GetFusedRows();
template <>
const FusedRows<float>& GetFusedRows();
template <>
const FusedRows<double>& GetFusedRows();

}  // namespace runnel::simd
