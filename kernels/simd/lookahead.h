// Fetches memory that the next stage of a kernel needs while this one computes.

#pragma once

#include <array>
#include <cstdint>

#include "runnel/core/base/arithmetic.h"

namespace runnel::simd {

// Ranges that go into the second-level cache a few lines at a time. Many at once would fill the
// CPU's queue of misses, and stall it.
class Lookahead {
 public:
  explicit Lookahead(int64_t steps) : steps_(steps) {}

  // Before the first step. Each row has `count` floats.
  void Add(const float* begin, int64_t count, int64_t rows = 1, int64_t stride = 0) {
    if (count <= 0 || rows <= 0 || num_ranges_ == kMostRanges) return;
    ranges_[num_ranges_++] = {begin, count, rows, stride};
    lines_ += rows * CeilDiv(count, kLineFloats);
  }

  void Step() {
    if (lines_in_step_ < 0) lines_in_step_ = CeilDiv(lines_, steps_);
    const float* next = next_;
    for (int64_t left = lines_in_step_; left > 0; --left, next += kLineFloats) {
      if (next >= end_) {
        if (!BeginRow()) return;
        next = next_;
      }
      __builtin_prefetch(next, 0, 2);
    }
    next_ = next;
  }

 private:
  // Further ones are not fetched.
  static constexpr int kMostRanges = 64;
  static constexpr int64_t kLineFloats = 16;

  struct Range {
    const float* begin;
    int64_t count;
    int64_t rows;
    int64_t stride;
  };

  bool BeginRow() {
    if (finished_ == num_ranges_) {
      lines_in_step_ = 0;
      return false;
    }
    Range& range = ranges_[finished_];
    next_ = range.begin;
    end_ = next_ + range.count;
    if (--range.rows == 0) {
      ++finished_;
    } else {
      range.begin += range.stride;
    }
    return true;
  }

  int64_t steps_;
  std::array<Range, kMostRanges> ranges_;
  int num_ranges_ = 0;
  int finished_ = 0;
  int64_t lines_ = 0;
  int64_t lines_in_step_ = -1;
  // What is left of the row at hand.
  const float* next_ = nullptr;
  const float* end_ = nullptr;
};

}  // namespace runnel::simd
