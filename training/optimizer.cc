#include "runnel/training/optimizer.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "runnel/cc/add_op.h"
#include "runnel/cc/graph_access.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/training/clipping.h"

namespace runnel::training {
namespace {

using internal::ScopeState;

Status CheckStep(const Scope& scope, const GradientAndVariable& step) {
  const auto& [gradient, variable, rows] = step;
  RUNNEL_RETURN_IF_ERROR(gradient.status());
  if (!rows.empty()) RUNNEL_RETURN_IF_ERROR(rows.status());
  if (!variable.ok()) return scope.Fail(variable.handle().status()).status();
  const Shape expected = rows.empty() || variable.shape().rank() < 1
                             ? variable.shape()
                             : WithDim(variable.shape(), 0, rows.shape().dim(0));
  if (variable.dtype() != DType::kFloat && variable.dtype() != DType::kDouble) {
    return scope
        .Fail(InvalidArgument("variable '", variable.name(), "' is ", variable.dtype(),
                              ", but optimizers take float and double"))
        .status();
  }
  if (gradient.dtype() == variable.dtype() && gradient.shape().IsCompatibleWith(expected))
    return OkStatus();
  return scope
      .Fail(InvalidArgument("the gradient for '", variable.name(), "' must be ", variable.dtype(),
                            expected, ", but is ", gradient.dtype(), gradient.shape()))
      .status();
}

}  // namespace

Operation Optimizer::Minimize(const Scope& scope, const Output& loss,
                              const MinimizeOptions& options, Location location) {
  if (!loss.ok() && !loss.empty()) return internal::FailWith(ScopeState::Of(scope), loss.status());
  std::vector<GradientAndVariable> gradients =
      Combine(scope.At(location), VariableGradients(scope, loss, options.variables, location));
  if (options.clip_norm)
    gradients = ClipByGlobalNorm(scope, std::move(gradients), *options.clip_norm, location);
  return Updater().TakeStep(scope.At(location), gradients, options.global_step);
}

Status Optimizer::Check(const Scope& scope, const std::vector<GradientAndVariable>& gradients) {
  std::set<const Node*> updated;
  for (const GradientAndVariable& step : gradients) {
    if (step.gradient.empty()) continue;
    RUNNEL_RETURN_IF_ERROR(CheckStep(scope, step));
    if (updated.insert(internal::GraphAccess::NodeOf(step.variable.handle())).second) continue;
    return scope.Fail(InvalidArgument("variable '", step.variable.name(), "' is given twice"))
        .status();
  }
  if (updated.empty())
    return scope
        .Fail(InvalidArgument(
            "none of the variables has a gradient: the loss does not depend on them"))
        .status();
  for (const GradientAndVariable& step : gradients) {
    if (!step.gradient.empty()) RUNNEL_RETURN_IF_ERROR(Prepare(scope, step.variable));
  }
  return OkStatus();
}

Operation Optimizer::Apply(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                           const std::optional<Variable>& global_step, Location location) {
  const Scope s = scope.At(location);
  return Updater().TakeStep(s, Combine(s, gradients), global_step);
}

Operation Optimizer::TakeStep(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                              const std::optional<Variable>& global_step) {
  const Scope s = scope.is_eager() ? scope : scope.NewSubScope("optimizer");
  if (const Status checked = Check(s, gradients); !checked.ok())
    return internal::FailWith(ScopeState::Of(s), checked);
  const internal::UsingScope operators(s);
  std::vector<Variable> counters;
  Input rate = learning_rate_.value_;
  if (learning_rate_.schedule_) {
    counters.push_back(State(s, "optimizer_step", int64_t{0}));
    rate = learning_rate_.schedule_(s, ops::Cast(s, counters[0], DType::kDouble));
  }
  if (global_step) counters.push_back(*global_step);

  std::map<DType, Output> rates;
  std::vector<Operation> updates;
  for (const GradientAndVariable& step : gradients) {
    if (step.gradient.empty()) continue;
    Output& own_rate = rates[step.variable.dtype()];
    if (own_rate.empty()) own_rate = AsTypeOf(s, rate, step.variable);
    const std::string device = step.variable.device();
    const Scope beside = device.empty() ? s : s.WithDevice(device);
    const internal::UsingScope operators_beside(beside);
    if (!updates.emplace_back(Update(beside, step, own_rate)).ok()) return updates.back();
  }
  const Scope afterwards =
      s.WithControlDependencies({ops::NoOp(s.WithControlDependencies(updates))});
  std::vector<Operation> last = Finish(afterwards);
  for (const Variable& counter : counters) last.push_back(counter.AssignAdd(afterwards, 1));
  return ops::NoOp(afterwards.WithName("step").WithControlDependencies(last));
}

Variable Optimizer::Slot(const Scope& scope, const Variable& variable, const std::string& name,
                         double initial) {
  std::string full_name = variable.name() + "/" + name;
  // A loaded model's variable may have any name.
  std::ranges::replace_if(
      full_name, [](char c) { return !absl::ascii_isalnum(c) && c != '/' && c != '.' && c != '-'; },
      '_');
  if (!absl::ascii_isalnum(full_name[0])) full_name.insert(0, ".");
  for (auto [known, end] = slots_.equal_range(full_name); known != end; ++known) {
    if (known->second.first.IsSameAs(variable)) return known->second.second;
  }
  const Scope root = ScopeState::Of(scope).Root().WithDevice(variable.device());
  const Variable slot(
      root, full_name,
      ops::Fill(root, ops::Shape(root, variable), root.AsOutput(initial, variable.dtype())),
      {.trainable = false});
  return slots_.emplace(full_name, std::pair(variable, slot))->second.second;
}

Variable Optimizer::State(const Scope& scope, const std::string& name, const Input& initial_value) {
  if (const auto known = state_.find(name); known != state_.end()) return known->second;
  return state_[name] =
             Variable(ScopeState::Of(scope).Root(), name, initial_value, {.trainable = false});
}

Output Optimizer::AsTypeOf(const Scope& scope, const Input& setting, const Variable& variable) {
  const Literal* literal = setting.literal();
  const Output value = scope.AsOutput(
      setting, literal && literal->is_flexible() ? variable.dtype() : DType::kInvalid);
  return value.dtype() == variable.dtype() ? value : ops::Cast(scope, value, variable.dtype());
}

}  // namespace runnel::training
