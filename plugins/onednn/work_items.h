// Cuts a batch of matmuls into work items, and shares them among the host's threads.

#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "runnel/plugins/onednn/tiles.h"

namespace runnel::onednn {

// A length in `count` parts. All but the last have `size`.
struct Cut {
  // Into parts of `most`, and what is left.
  static Cut Every(int64_t length, int64_t most) {
    return {length, std::min(length, most), CeilDiv(length, most)};
  }
  // Into nearly equal multiples of kRowStep, of up to `most`. The last also gets the remainder,
  // which alone would not repay reading b.
  static Cut Rows(int64_t length, int64_t most) {
    const int64_t steps = length / kRowStep;
    const int64_t parts = CeilDiv(steps, std::max<int64_t>(most / kRowStep, 1));
    if (parts <= 1) return {length, length, 1};
    const int64_t each = CeilDiv(steps, parts);
    return {length, each * kRowStep, CeilDiv(steps, each)};
  }

  bool IsLast(int64_t part) const { return part == count - 1; }
  int64_t last() const { return length - (count - 1) * size; }
  int64_t largest() const { return std::max(size, last()); }
  int64_t SizeOf(int64_t part) const { return IsLast(part) ? last() : size; }

  int64_t length;
  int64_t size;
  int64_t count;
};

inline int64_t BatchSize(const RunnelMatMul& matmul) {
  int64_t size = 1;
  for (int i = 0; i < matmul.num_batch_axes; ++i) size *= matmul.batch_axes[i].size;
  return size;
}

// Where one matmul of a batch begins, in elements.
struct BatchOffsets {
  BatchOffsets(const RunnelMatMul& matmul, int64_t index) {
    for (const RunnelBatchAxis& axis : std::span(matmul.batch_axes, matmul.num_batch_axes)) {
      const int64_t position = index % axis.size;
      index /= axis.size;
      a += position * axis.a_stride;
      b += position * axis.b_stride;
      c += position * axis.c_stride;
    }
  }

  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

// How many threads are worth waking.
inline int ThreadsFor(const plugin::Context& context, double multiplications) {
  constexpr double kLeastForThread = 1 << 18;
  return static_cast<int>(
      std::clamp<double>(multiplications / kLeastForThread, 1, context.thread_limit()));
}

// Each task takes a range of its own in order, since neighbours share a factor, and then helps the
// others. No result depends on who computes it.
class WorkItems {
 public:
  WorkItems(int64_t count, int tasks) : ranges_(tasks) {
    for (int task = 0; task < tasks; ++task) {
      ranges_[task].next = count * task / tasks;
      ranges_[task].end = count * (task + 1) / tasks;
    }
  }

  template <typename Visitor>
  void Take(int task, const Visitor& visit) {
    for (size_t i = 0; i < ranges_.size(); ++i) {
      Range& range = ranges_[(task + i) % ranges_.size()];
      for (int64_t item = range.next++; item < range.end; item = range.next++) visit(item);
    }
  }

 private:
  struct alignas(kCacheLine) Range {
    std::atomic<int64_t> next;
    int64_t end;
  };

  std::vector<Range> ranges_;
};

}  // namespace runnel::onednn
