// How the work of a kernel is shared out among threads.

#pragma once

#include <atomic>

#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::fused {

// Hands out cells of work whose results do not depend on who computes them. A task takes its own
// run of cells first, which keeps its data in its cache from step to step, and then helps the
// others, since cores that are shared with other machines do not all run at one speed.
class WorkQueue {
 public:
  WorkQueue(int tasks, int64_t cells);

  template <typename Body>
  void ForEach(int task, const Body& body) {
    if (cells_ <= tasks_ || tasks_ == 1) {
      for (int64_t cell = task; cell < cells_; cell += tasks_) body(cell);
      return;
    }
    for (int turn = 0; turn < num_runs_; ++turn) {
      Run& run = runs_[(task + turn) % num_runs_];
      for (int64_t cell = run.next++; cell < run.end; cell = run.next++) body(cell);
    }
  }

 private:
  struct alignas(64) Run {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const int tasks_;
  const int64_t cells_;
  const int num_runs_;
  std::array<Run, 16> runs_;
};

// How many cells that many float additions deserve: a multiple of the tasks.
int64_t WorkItemsFor(int tasks, double cost);

// A batch of products, each cut into a grid of cells.
class Grid {
 public:
  struct Cell {
    int64_t product;
    IndexRange rows;
    IndexRange columns;
  };

  // Columns are cut only between panels.
  Grid(const PrepareContext& ctx, const Contraction& sizes, int64_t panel);

  int tasks() const { return tasks_; }
  WorkQueue Queue() const { return {tasks_, groups_ * row_parts_ * column_parts_}; }

  // Calls `body` on the cells that the task gets.
  template <typename Body>
  void ForEach(WorkQueue& queue, int task, const Body& body) const {
    queue.ForEach(task, [&](int64_t index) {
      IndexRange products;
      for (Cell cell = CellAt(index, products); cell.product < products.end; ++cell.product)
        body(cell);
    });
  }

 private:
  Cell CellAt(int64_t index, IndexRange& products) const;

  int64_t products_;
  int64_t rows_;
  int64_t columns_;
  int64_t panel_;
  int tasks_;
  // Small products are handed out several at a time.
  int64_t groups_;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
};

}  // namespace runnel::fused
