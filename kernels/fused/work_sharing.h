// How the work of a kernel is shared out among threads.

#pragma once

#include <atomic>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

// Hands out work items whose results do not depend on who computes them. A task takes its own run
// of items first, which keeps its data in its cache from step to step, and then steals from the
// others, since cores that are shared with other machines do not all run at one speed.
class WorkQueue {
 public:
  WorkQueue(int tasks, int64_t items);

  template <typename Body>
  void ForEach(int task, const Body& body) {
    RUNNEL_DCHECK(task >= 0 && task < tasks_);
    if (items_ <= tasks_ || tasks_ == 1) {
      for (int64_t item = task; item < items_; item += tasks_) body(item);
      return;
    }
    for (int turn = 0; turn < num_runs_; ++turn) {
      Run& run = runs_[(task + turn) % num_runs_];
      for (int64_t item = run.next++; item < run.end; item = run.next++) body(item);
    }
  }

 private:
  // A cache line each, so that tasks do not contend until they steal.
  struct alignas(64) Run {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const int tasks_;
  const int64_t items_;
  const int num_runs_;
  // Further tasks share runs.
  std::array<Run, 16> runs_;
};

// How many work items that many float additions deserve: a multiple of the tasks.
int64_t WorkItemsFor(int tasks, double cost);

// A batch of matmuls, each cut into a grid of work items.
class Grid {
 public:
  struct WorkItem {
    // Its index in the batch.
    int64_t matmul;
    IndexRange rows;
    IndexRange columns;
  };

  // Columns are cut only between panels.
  Grid(const PrepareContext& ctx, const Contraction& sizes, int64_t panel);

  int tasks() const { return tasks_; }
  WorkQueue Queue() const { return {tasks_, groups_ * row_parts_ * column_parts_}; }

  // Calls `body` on the work items that the task gets.
  template <typename Body>
  void ForEach(WorkQueue& queue, int task, const Body& body) const {
    queue.ForEach(task, [&](int64_t index) {
      IndexRange matmuls;
      for (WorkItem item = WorkItemAt(index, matmuls); item.matmul < matmuls.end; ++item.matmul)
        body(item);
    });
  }

 private:
  WorkItem WorkItemAt(int64_t index, IndexRange& matmuls) const;

  int64_t matmuls_;
  int64_t rows_;
  int64_t columns_;
  int64_t panel_;
  int tasks_;
  // Small matmuls are handed out several at a time.
  int64_t groups_;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
};

}  // namespace runnel::fused
