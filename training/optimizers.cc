#include "runnel/training/optimizers.h"

#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/training_ops.h"
#include "runnel/core/base/errors.h"

namespace runnel::training {

Operation Sgd::Update(const Scope& scope, const Variable& variable, const Output& gradient) {
  return ops::ResourceApplyGradientDescent(
      scope, variable, AsTypeOf(scope, options_.learning_rate, variable), gradient);
}

Operation Momentum::Update(const Scope& scope, const Variable& variable, const Output& gradient) {
  const Variable velocity = Slot(scope, variable, "Momentum");
  return ops::ResourceApplyMomentum(scope, variable, velocity,
                                    AsTypeOf(scope, options_.learning_rate, variable), gradient,
                                    options_.momentum, {.use_nesterov = options_.nesterov});
}

// The variables have the names that TensorFlow 1 gives them.
Operation Adam::Update(const Scope& scope, const Variable& variable, const Output& gradient) {
  for (const double beta : {options_.beta1, options_.beta2}) {
    if (beta >= 0 && static_cast<float>(beta) < 1) continue;
    return scope.Fail(
        InvalidArgument("Adam's beta1 and beta2 must be in [0, 1), but one is ", beta));
  }
  const Variable m = Slot(scope, variable, "Adam");
  const Variable v = Slot(scope, variable, "Adam_1");
  const Output beta1_power = AsTypeOf(scope, Beta1Power(scope), variable);
  const Output beta2_power = AsTypeOf(scope, Beta2Power(scope), variable);
  return ops::ResourceApplyAdam(scope, variable, m, v, beta1_power, beta2_power,
                                AsTypeOf(scope, options_.learning_rate, variable), options_.beta1,
                                options_.beta2, options_.epsilon, gradient);
}

std::vector<Operation> Adam::Finish(const Scope& scope) {
  const auto advance = [&](const Variable& power, double beta) {
    return power.Assign(scope, ops::Mul(scope, power, beta));
  };
  return {advance(Beta1Power(scope), options_.beta1), advance(Beta2Power(scope), options_.beta2)};
}

}  // namespace runnel::training
