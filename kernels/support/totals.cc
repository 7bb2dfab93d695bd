#include "runnel/kernels/support/totals.h"

#include <cmath>
#include <cstring>

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/graph/widen.h"

namespace runnel {
namespace {

DType TotalTypeOf(DType dtype, bool divides) {
  return divides && Wider(dtype) == DType::kInt32 ? DType::kInt64 : Wider(dtype);
}

}  // namespace

Folding::Folding(std::string_view loop, const Tensor& neutral, bool divides)
    : wide_(TotalTypeOf(neutral.dtype(), divides)),
      element_bytes_(SizeOf(neutral.dtype())),
      total_bytes_(SizeOf(wide_)),
      loops_(*simd::FindLoop(loop, wide_)),
      divide_(divides ? simd::FindLoop("Div", wide_)->loop : nullptr),
      widen_(wide_ == neutral.dtype() ? nullptr : FindConverter(neutral.dtype(), wide_)),
      narrow_(FindConverter(wide_, neutral.dtype())),
      from_double_(FindConverter(DType::kDouble, wide_)) {
  FindConverter(neutral.dtype(), wide_)(neutral.data(), neutral_.data(), 1);
}

void Folding::Divide(void* totals, int64_t count, double divisor) const {
  alignas(int64_t) std::array<char, sizeof(int64_t)> element;
  from_double_(&divisor, element.data(), 1);
  divide_({.inputs = {totals, element.data()},
           .repeats = {false, true},
           .output = totals,
           .count = count});
}

void Totals::Push(int level, const void* row) {
  for (;; ++level) {
    char* const total = levels_[level].data();
    const bool is_first = counts_[level]++ == 0;
    folding_.loops_.loop({.inputs = {is_first ? folding_.neutral_.data() : total, row},
                          .repeats = {is_first},
                          .output = total,
                          .count = columns_});
    if (counts_[level] < kRowsOfLevel || level + 1 == kLevels) return;
    counts_[level] = 0;
    row = total;
  }
}

void Totals::AddRow(const void* row) {
  if (folding_.widen_ == nullptr) return Push(0, row);
  folding_.widen_(row, incoming_.data(), columns_);
  Push(0, incoming_.data());
}

void Totals::AddRows(const void* rows, int64_t count, int64_t stride) {
  constexpr int64_t kFewestRows = 16;
  const auto* row = static_cast<const char*>(rows);
  const int64_t row_bytes = stride * folding_.element_bytes_;
  // Short rows that follow on each other are taken several at a time, as one long row.
  if (stride == columns_ && count >= kFewestRows && 4 * columns_ <= folding_.most_columns()) {
    const int64_t group =
        std::min(folding_.most_columns() / columns_, static_cast<int64_t>(std::sqrt(count)));
    Totals groups(folding_, group * columns_);
    for (; count >= group; count -= group, row += group * row_bytes) groups.AddRow(row);
    const auto* const totals = static_cast<const char*>(groups.Finish());
    for (int64_t i = 0; i < group; ++i) Push(0, totals + i * columns_ * folding_.total_bytes_);
  }
  for (int64_t i = 0; i < count; ++i) AddRow(row + i * row_bytes);
}

void Totals::FoldRun(const void* run, int64_t length, void* total) const {
  if (folding_.widen_ == nullptr) return folding_.loops_.fold(run, length, total);
  if (length > folding_.most_columns()) {
    Totals one(folding_, 1);
    one.AddRows(run, length, 1);
    return folding_.loops_.fold(one.Finish(), 1, total);
  }
  alignas(64) Row wide;
  folding_.widen_(run, wide.data(), length);
  folding_.loops_.fold(wide.data(), length, total);
}

void Totals::AddRuns(const void* runs, int64_t length, int64_t stride) {
  simd::Repeat(folding_.neutral_.data(), folding_.total_bytes_, incoming_.data(), columns_);
  for (int64_t j = 0; j < columns_; ++j)
    FoldRun(static_cast<const char*>(runs) + j * stride * folding_.element_bytes_, length,
            incoming_.data() + j * folding_.total_bytes_);
  Push(0, incoming_.data());
}

void* Totals::Finish() {
  char* below = nullptr;
  for (int level = 0; level < kLevels; ++level) {
    if (counts_[level] == 0) continue;
    char* const total = levels_[level].data();
    if (below != nullptr) simd::Apply(folding_.loops_.loop, total, below, total, columns_);
    below = total;
  }
  if (below != nullptr) return below;
  simd::Repeat(folding_.neutral_.data(), folding_.total_bytes_, incoming_.data(), columns_);
  return incoming_.data();
}

}  // namespace runnel
