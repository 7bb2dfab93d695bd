#pragma once

#include <optional>
#include <vector>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/kernels/support/totals.h"

namespace runnel {

// Folds a dense tensor along any of its axes. Its result does not depend on the threads.
class Reduction {
 public:
  // `kept` is the input's shape with 1 on the reduced axes, and is not empty. With a divisor, the
  // folding must divide.
  Reduction(const Shape& input, const Shape& kept, const Folding& folding,
            std::optional<double> divisor = {});

  int64_t scratch_bytes() const;
  void Run(const KernelContext& ctx, const void* input, void* output, void* scratch) const;

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };
  // Innermost first.
  using Axes = std::vector<Axis>;

  static int64_t OffsetOf(const Axes& axes, int64_t index);
  // The outputs that are worked out together.
  IndexRange OutputsOf(int64_t stretch) const;
  void Fold(const char* input, int64_t first_output, int64_t part, Totals& totals) const;
  void Store(Totals& totals, IndexRange outputs, char* output) const;

  Folding folding_;
  std::optional<double> divisor_;
  int64_t outputs_;
  // The input is [outer axes, columns, run]. Each run is folded, as are the rows of the outer axes
  // that are reduced.
  int64_t run_ = 1;
  int64_t columns_ = 1;
  int64_t rows_ = 1;
  Axes kept_;
  Axes reduced_;
  // Into how many stretches the columns are cut.
  int64_t cuts_;
  // With few stretches, the rows or the runs are shared out too.
  int64_t parts_;
};

}  // namespace runnel
