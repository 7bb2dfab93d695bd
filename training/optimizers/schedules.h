// Learning rates that change with the number of steps that an optimizer has taken.

#pragma once

#include <functional>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel::training {

// The step is a double scalar that starts at 0.
using Schedule = std::function<Output(const Scope&, const Output& step)>;

// Is multiplied by `factor` over every `steps` steps, smoothly.
Schedule ExponentialDecay(double initial, double factor, int64_t steps);

// These reach `last` after `steps` steps and stay there: in a line, or along half a cosine.
Schedule LinearDecay(double initial, int64_t steps, double last = 0);
Schedule CosineDecay(double initial, int64_t steps, double last = 0);

// `rates[i]` before the step `boundaries[i]`, and the one further rate from the last boundary on.
Schedule PiecewiseConstant(const std::vector<int64_t>& boundaries,
                           const std::vector<double>& rates);

// Rises in `steps` equal steps to the first rate of `then`, which begins afterwards.
Schedule WarmUp(int64_t steps, const Schedule& then);

// A number, a scalar Output or Variable, or a Schedule. A step fails if it is negative or is not
// finite.
class LearningRate {
 public:
  template <std::convertible_to<Input> T>
  LearningRate(const T& value) : value_(value) {}
  template <std::convertible_to<Schedule> T>
  LearningRate(const T& schedule) : schedule_(schedule) {}

 private:
  friend class Optimizer;
  Input value_;
  Schedule schedule_;
};

}  // namespace runnel::training
