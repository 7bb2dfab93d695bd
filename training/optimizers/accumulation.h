// Adds up gradients over several batches, for one step as large as all of them.

#pragma once

#include <memory>
#include <vector>

#include "runnel/cc/gradients/gradients.h"

namespace runnel::training {

// It works eagerly, in a Function and in a graph. The sums are variables, which checkpoints hold.
// Copies share them. It serves one thread at a time.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(const Scope& scope, Location location = Location::current());

  // `weight` is a scalar. For batches of different sizes, give the size. If a gradient is wrong,
  // none is added.
  Operation Add(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                const Input& weight = 1, Location location = Location::current()) const;

  // The weighted mean of what has been added, for Optimizer::Apply. Computing it empties the sums.
  // An embedding's gradient has the rows that any of the batches had.
  std::vector<GradientAndVariable> TakeMean(const Scope& scope,
                                            Location location = Location::current()) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace runnel::training
