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
using RowPair = std::pair<const T*, const T*>;

template <typename T>
struct Rows {
  const T* data;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

template <typename T>
struct FusedRows {
  // The row must not be empty.
  LogSumExp<T> (*softmax)(const T* x, T* y, int64_t count);

  void (*softmax_rows)(const Rows<T>& x, T* y, int64_t y_stride);
  // y += the sum of the rows.
  void (*add_rows)(const Rows<T>& x, T* y);
  // The same for any number of rows and calls, which the wider sums keep from losing precision.
  void (*add_rows_to_doubles)(const Rows<T>& x, double* y);

  // y += factor * x.
  void (*add_scaled)(T factor, const T* x, T* y, int64_t count);
  // y += a * b.
  void (*add_product)(const T* a, const T* b, T* y, int64_t count);
  // y = the sum of the products of the pairs.
  void (*sum_products)(std::span<const RowPair<T>> pairs, T* y, int64_t count);
};

// For float and double, and the best instruction set that the CPU has.
template <typename T>
const FusedRows<T>& GetFusedRows();
template <>
const FusedRows<float>& GetFusedRows();
template <>
const FusedRows<double>& GetFusedRows();

}  // namespace runnel::simd
