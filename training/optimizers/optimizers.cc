// The variables have the names that TensorFlow 1 gives them.

#include "runnel/training/optimizers/optimizers.h"

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/cc/ops/training_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/training/optimizers/checks.h"

namespace runnel::training {
namespace {

Status AllMade(std::initializer_list<Variable> variables) {
  for (const Variable& variable : variables) RUNNEL_RETURN_IF_ERROR(variable.handle().status());
  return OkStatus();
}

Status CheckDecay(const Scope& s, const char* name, double value) {
  if (value >= 0 && static_cast<float>(value) < 1) return OkStatus();
  return s.Fail(InvalidArgument(name, " must be in [0, 1), but is ", value)).status();
}

Status CheckSettings(const Scope& s,
                     std::initializer_list<std::pair<const char*, double>> settings) {
  for (const auto& [name, value] : settings) {
    if (const Status checked = CheckNotNegative(name, value); !checked.ok())
      return s.Fail(checked).status();
  }
  return OkStatus();
}

Output RowsOf(const Scope& s, const Variable& variable, const Output& rows) {
  return ops::ResourceGather(s, variable, rows, variable.dtype());
}

}  // namespace

Operation Sgd::Update(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  if (step.rows.empty())
    return ops::ResourceApplyGradientDescent(s, step.variable, rate, step.gradient);
  return ops::ResourceScatterSub(s, step.variable, step.rows, step.gradient * rate);
}

Status Momentum::Prepare(const Scope& s, const Variable& variable) {
  RUNNEL_RETURN_IF_ERROR(CheckSettings(s, {{"momentum", options_.momentum}}));
  return AllMade({Slot(s, variable, "Momentum")});
}

Operation Momentum::Update(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  const auto& [gradient, variable, rows] = step;
  const Variable velocity = Slot(s, variable, "Momentum");
  if (rows.empty())
    return ops::ResourceApplyMomentum(s, variable, velocity, rate, gradient, options_.momentum,
                                      {.use_nesterov = options_.nesterov});
  return ops::ResourceSparseApplyMomentum(s, variable, velocity, rate, gradient, rows,
                                          options_.momentum, {.use_nesterov = options_.nesterov});
}

Status Adam::Prepare(const Scope& s, const Variable& variable) {
  RUNNEL_RETURN_IF_ERROR(CheckDecay(s, "Adam's beta1", options_.beta1));
  RUNNEL_RETURN_IF_ERROR(CheckDecay(s, "Adam's beta2", options_.beta2));
  RUNNEL_RETURN_IF_ERROR(
      CheckSettings(s, {{"epsilon", options_.epsilon}, {"weight_decay", weight_decay_}}));
  return AllMade(
      {Slot(s, variable, "Adam"), Slot(s, variable, "Adam_1"), Beta1Power(s), Beta2Power(s)});
}

Operation Adam::Update(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  const auto& [gradient, variable, rows] = step;
  if (!rows.empty()) return UpdateRows(s, step, rate);
  const Scope decayed =
      weight_decay_ == 0
          ? s
          : s.WithControlDependencies({variable.AssignSub(s, variable * (rate * weight_decay_))});
  const Output beta1_power = AsTypeOf(s, Beta1Power(s), variable);
  const Output beta2_power = AsTypeOf(s, Beta2Power(s), variable);
  return ops::ResourceApplyAdam(decayed, variable, Slot(s, variable, "Adam"),
                                Slot(s, variable, "Adam_1"), beta1_power, beta2_power, rate,
                                options_.beta1, options_.beta2, options_.epsilon, gradient);
}

// TensorFlow has no op for this.
Operation Adam::UpdateRows(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  const auto& [gradient, variable, rows] = step;
  std::vector<Operation> stores;
  const auto follow = [&](const char* slot, const Output& now, double beta) {
    const Variable moment = Slot(s, step.variable, slot);
    Output next = RowsOf(s, moment, step.rows) * beta + now * (1 - beta);
    stores.push_back(ops::ResourceScatterUpdate(s, moment, step.rows, next));
    return next;
  };
  const Output m = follow("Adam", gradient, options_.beta1);
  const Output v = follow("Adam_1", gradient * gradient, options_.beta2);
  const Output correction = ops::Sqrt(s, 1 - AsTypeOf(s, Beta2Power(s), variable)) /
                            (1 - AsTypeOf(s, Beta1Power(s), variable));
  Output change = m * (rate * correction) / (ops::Sqrt(s, v) + options_.epsilon);
  if (weight_decay_ != 0) change = change + RowsOf(s, variable, rows) * (rate * weight_decay_);
  return ops::ResourceScatterSub(s.WithControlDependencies(stores), variable, rows, change);
}

std::vector<Operation> Adam::Finish(const Scope& s) {
  const auto advance = [&](const Variable& power, double beta) {
    return power.Assign(s, ops::Mul(s, power, beta));
  };
  return {advance(Beta1Power(s), options_.beta1), advance(Beta2Power(s), options_.beta2)};
}

Status Adagrad::Prepare(const Scope& s, const Variable& variable) {
  RUNNEL_RETURN_IF_ERROR(CheckSettings(
      s, {{"initial_accumulator", options_.initial_accumulator}, {"epsilon", options_.epsilon}}));
  return AllMade({Slot(s, variable, "Adagrad", options_.initial_accumulator)});
}

Operation Adagrad::Update(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  const auto& [gradient, variable, rows] = step;
  const Variable squares = Slot(s, variable, "Adagrad");
  if (rows.empty())
    return ops::ResourceApplyAdagradV2(s, variable, squares, rate, options_.epsilon, gradient);
  return ops::ResourceSparseApplyAdagradV2(s, variable, squares, rate, options_.epsilon, gradient,
                                           rows);
}

Status RmsProp::Prepare(const Scope& s, const Variable& variable) {
  RUNNEL_RETURN_IF_ERROR(CheckDecay(s, "RMSProp's rho", options_.rho));
  RUNNEL_RETURN_IF_ERROR(
      CheckSettings(s, {{"momentum", options_.momentum}, {"epsilon", options_.epsilon}}));
  return AllMade({Slot(s, variable, "RMSProp"), Slot(s, variable, "RMSProp_1")});
}

Operation RmsProp::Update(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  const auto& [gradient, variable, rows] = step;
  const Variable squares = Slot(s, variable, "RMSProp");
  const Variable velocity = Slot(s, variable, "RMSProp_1");
  if (rows.empty())
    return ops::ResourceApplyRMSProp(s, variable, squares, velocity, rate, options_.rho,
                                     options_.momentum, options_.epsilon, gradient);
  return ops::ResourceSparseApplyRMSProp(s, variable, squares, velocity, rate, options_.rho,
                                         options_.momentum, options_.epsilon, gradient, rows);
}

Status Ftrl::Prepare(const Scope& s, const Variable& variable) {
  RUNNEL_RETURN_IF_ERROR(CheckSettings(s, {{"initial_accumulator", options_.initial_accumulator},
                                           {"l1", options_.l1},
                                           {"l2", options_.l2}}));
  return AllMade(
      {Slot(s, variable, "Ftrl", options_.initial_accumulator), Slot(s, variable, "Ftrl_1")});
}

Operation Ftrl::Update(const Scope& s, const GradientAndVariable& step, const Output& rate) {
  const auto& [gradient, variable, rows] = step;
  const Variable squares = Slot(s, variable, "Ftrl");
  const Variable linear = Slot(s, variable, "Ftrl_1");
  if (rows.empty())
    return ops::ResourceApplyFtrl(s, variable, squares, linear, gradient, rate, options_.l1,
                                  options_.l2, options_.learning_rate_power);
  return ops::ResourceSparseApplyFtrl(s, variable, squares, linear, gradient, rows, rate,
                                      options_.l1, options_.l2, options_.learning_rate_power);
}

}  // namespace runnel::training
