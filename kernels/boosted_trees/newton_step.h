// The best value for a leaf, from the sums of its rows' derivatives.

#pragma once

#include <span>
#include <vector>

namespace runnel {

struct NewtonStep {
  // `sums` has the gradient of each logit, and then the Hessian or its diagonal. With several
  // logits, `l1` is not used.
  static NewtonStep Of(std::span<const double> sums, size_t logits, double l1, double l2);

  std::vector<double> weights;
  // Twice what the step takes off the loss.
  double score = 0;
};

}  // namespace runnel
