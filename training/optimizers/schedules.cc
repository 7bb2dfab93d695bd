#include "runnel/training/optimizers/schedules.h"

#include <algorithm>
#include <numbers>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/training/optimizers/checks.h"

namespace runnel::training {
namespace {

// The step as a share of `steps`.
Output Progress(const Scope& s, const Output& step, int64_t steps) {
  if (steps > 0) return step / steps;
  return s.Fail(InvalidArgument("a schedule needs a positive number of steps, not ", steps))
      .output(0);
}

// The schedule, or one that fails from its first step if any of the numbers is wrong.
Schedule Checked(const std::vector<double>& numbers, Schedule schedule) {
  for (const double number : numbers) {
    const Status checked = CheckNotNegative("a schedule's rate or factor", number);
    if (!checked.ok())
      return [checked](const Scope& s, const Output&) { return s.Fail(checked).output(0); };
  }
  return schedule;
}

}  // namespace

Schedule ExponentialDecay(double initial, double factor, int64_t steps) {
  return Checked({initial, factor}, [=](const Scope& s, const Output& step) {
    return initial * ops::Pow(s, factor, Progress(s, step, steps));
  });
}

Schedule LinearDecay(double initial, int64_t steps, double last) {
  return Checked({initial, last}, [=](const Scope& s, const Output& step) {
    return initial + (last - initial) * ops::Minimum(s, Progress(s, step, steps), 1);
  });
}

Schedule CosineDecay(double initial, int64_t steps, double last) {
  return Checked({initial, last}, [=](const Scope& s, const Output& step) {
    const Output angle = std::numbers::pi * ops::Minimum(s, Progress(s, step, steps), 1);
    // Rounding must not take it below 0.
    return ops::Maximum(s, last + (initial - last) / 2 * (1 + ops::Cos(s, angle)), 0);
  });
}

Schedule PiecewiseConstant(const std::vector<int64_t>& boundaries,
                           const std::vector<double>& rates) {
  return Checked(rates, [=](const Scope& s, const Output& step) {
    if (rates.size() != boundaries.size() + 1 || !std::ranges::is_sorted(boundaries)) {
      return s.Fail(InvalidArgument("a schedule needs boundaries in order, and one rate more"))
          .output(0);
    }
    const Output passed = ops::Sum(s, ops::Cast(s, step >= boundaries, DType::kInt32), 0);
    return ops::GatherV2(s, s.AsOutput(rates, DType::kDouble), passed, 0);
  });
}

Schedule WarmUp(int64_t steps, const Schedule& then) {
  return [=](const Scope& s, const Output& step) {
    if (!then) return s.Fail(InvalidArgument("a warm-up needs a schedule to go on with")).output(0);
    const Output later = then(s, ops::Maximum(s, step - steps, 0));
    return steps == 0 ? later
                      : later * ops::Cast(s, ops::Minimum(s, Progress(s, step + 1, steps), 1),
                                          later.dtype());
  };
}

}  // namespace runnel::training
