#include "runnel/training/optimizers/accumulation.h"

#include <algorithm>
#include <optional>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/training/optimizers/checks.h"
#include "runnel/training/optimizers/weight_copies.h"

namespace runnel::training {
namespace {

using internal::ScopeState;

struct Sum {
  Variable weight;
  Variable values;
  // If the first gradient came in rows, how often each row has come.
  std::optional<Variable> row_counts = {};
};

Variable NewRowCounts(const Scope& scope, const Variable& values) {
  const Scope root = ScopeState::Of(scope).Root().WithDevice(values.device());
  const internal::UsingScope outside(root, internal::UsingScope::kOutsideFunctions);
  return internal::VariableAccess::Create(root, values.name() + "/rows",
                                          ops::Fill(root, {values.shape().dim(0)}, 0), {});
}

}  // namespace

struct GradientAccumulator::State {
  explicit State(const Variable& total) : total_weight(total), copies(total) {}

  const Sum& SumFor(const Scope& s, const GradientAndVariable& step) {
    const auto known = std::ranges::find_if(
        sums, [&](const Sum& each) { return each.weight.IsSameAs(step.variable); });
    if (known != sums.end()) return *known;
    Sum& sum = sums.emplace_back(step.variable, copies.Of(s, step.variable, false));
    if (!step.rows.empty() && sum.values.shape().dim(0) >= 0)
      sum.row_counts = NewRowCounts(s, sum.values);
    return sum;
  }

  const Variable total_weight;
  WeightCopies copies;
  std::vector<Sum> sums;
};

GradientAccumulator::GradientAccumulator(const Scope& scope, Location location)
    : state_(std::make_shared<State>(Variable(scope, "gradient_accumulator", 0,
                                              {.trainable = false, .dtype = DType::kDouble},
                                              location))) {}

Operation GradientAccumulator::Add(const Scope& scope,
                                   const std::vector<GradientAndVariable>& gradients,
                                   const Input& weight, Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output share = AsScalar(s, weight, "a batch's weight");
  Status fit = share.status();
  for (const GradientAndVariable& step : gradients) {
    if (fit.ok() && !step.gradient.empty()) fit = CheckGradient(s, step);
  }
  if (!fit.ok()) {
    if (s.is_eager()) ScopeState::Of(s).root_state->NoteFailedStep(fit);
    return internal::FailWith(ScopeState::Of(s), fit);
  }
  std::vector<Operation> additions = {state_->total_weight.AssignAdd(s, share)};
  for (const GradientAndVariable& step : gradients) {
    if (step.gradient.empty()) continue;
    const auto& [variable, values, row_counts] = state_->SumFor(s, step);
    const Output term = step.gradient * ops::Cast(s, share, variable.dtype());
    const bool is_dense = step.rows.empty();
    additions.push_back(is_dense ? values.AssignAdd(s, term)
                                 : ops::ResourceScatterAdd(s, values, step.rows, term));
    if (!row_counts) continue;
    additions.push_back(is_dense ? row_counts->Assign(s, *row_counts + 1)
                                 : ops::ResourceScatterAdd(s, *row_counts, step.rows, 1));
  }
  return ops::NoOp(s.WithControlDependencies(additions));
}

std::vector<GradientAndVariable> GradientAccumulator::TakeMean(const Scope& scope,
                                                               Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output total = state_->total_weight.Read(s);
  const Operation has_any =
      state_->sums.empty()
          ? s.Fail(FailedPrecondition("Add must be called before TakeMean, after a restore too"))
          : Require(s, total > 0, "no gradients have been added since the last TakeMean");
  if (!has_any.ok()) return {{has_any.output(0), {}}};

  std::vector<GradientAndVariable> means;
  std::vector<Operation> resets = {has_any, state_->total_weight.Assign(s, 0)};
  for (const auto& [variable, values, row_counts] : state_->sums) {
    const Output rows = row_counts ? ops::Reshape(s, ops::Where(s, *row_counts), {-1}) : Output();
    const Output sum =
        row_counts ? ops::ResourceGather(s, values, rows, values.dtype()) : values.Read(s);
    if (!internal::IsFrozen(variable.handle())) means.push_back({sum, variable, rows});
    const Output zeros = ops::ZerosLike(s, sum);
    resets.push_back(row_counts ? ops::ResourceScatterUpdate(s, values, rows, zeros)
                                : values.Assign(s, zeros));
    if (row_counts) resets.push_back(ops::ResourceScatterUpdate(s, *row_counts, rows, 0));
  }
  const Output divisor = ops::Identity(s.WithControlDependencies(resets), total);
  for (GradientAndVariable& mean : means)
    mean.gradient = mean.gradient / ops::Cast(s, divisor, mean.variable.dtype());
  return means;
}

}  // namespace runnel::training
