// Integer helpers for sizes.

#pragma once

#include <cstdint>

namespace runnel {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

struct IndexRange {
  int64_t begin;
  int64_t end;
  constexpr int64_t size() const { return end - begin; }
};

// One of `parts` consecutive ranges that cover [0, total) and differ in size by at most one.
constexpr IndexRange SplitEvenly(int64_t total, int64_t parts, int64_t part) {
  const int64_t size = total / parts;
  const int64_t longer = total % parts;
  const int64_t begin = part * size + (part < longer ? part : longer);
  return {begin, begin + size + (part < longer ? 1 : 0)};
}

}  // namespace runnel
