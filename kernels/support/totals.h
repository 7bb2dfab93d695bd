// Folds many rows into one, for reductions, segments and pools. Narrow types are widened as they
// are read. Rows are folded in a tree, so the error of a sum grows only with the logarithm of their
// number.

#pragma once

#include <array>
#include <string_view>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel {

// What is folded, and how. Totals are of the wide type.
class Folding {
 public:
  static constexpr int64_t kRowBytes = 4096;

  // `neutral` is a scalar of the rows' type. Totals of integers that are to be divided have 64
  // bits.
  Folding(std::string_view loop, const Tensor& neutral, bool divides = false);

  int64_t element_bytes() const { return element_bytes_; }
  int64_t total_bytes() const { return total_bytes_; }
  int64_t most_columns() const { return kRowBytes / total_bytes_; }

  // Only if it divides.
  void Divide(void* totals, int64_t count, double divisor) const;
  // In the rows' type.
  void Store(const void* totals, void* to, int64_t count) const { narrow_(totals, to, count); }

 private:
  friend class Totals;

  DType wide_;
  int64_t element_bytes_;
  int64_t total_bytes_;
  simd::LoopEntry loops_;
  simd::Loop divide_;
  // Null if the rows are wide already.
  Converter widen_;
  Converter narrow_;
  Converter from_double_;
  alignas(int64_t) std::array<char, sizeof(int64_t)> neutral_ = {};
};

// A total for each of up to most_columns() columns. For one thread.
class Totals {
 public:
  // The folding must outlive it.
  Totals(const Folding& folding, int64_t columns) : folding_(folding), columns_(columns) {}

  // The rows are `stride` elements apart.
  void AddRows(const void* rows, int64_t count, int64_t stride);
  void AddRow(const void* row);
  // A run of adjacent elements for each column, `stride` elements apart.
  void AddRuns(const void* runs, int64_t length, int64_t stride);
  // A row of the wide type.
  void AddTotals(const void* row) { Push(0, row); }

  // Nothing may be added after this.
  void* Finish();

 private:
  static constexpr int kRowsOfLevel = 16;
  static constexpr int kLevels = 7;

  using Row = std::array<char, Folding::kRowBytes>;

  void Push(int level, const void* row);
  void FoldRun(const void* run, int64_t length, void* total) const;

  const Folding& folding_;
  int64_t columns_;
  // Each level has the total of that many of the level below. The last takes any number.
  std::array<int64_t, kLevels> counts_ = {};
  alignas(64) std::array<Row, kLevels> levels_;
  alignas(64) Row incoming_;
};

}  // namespace runnel
