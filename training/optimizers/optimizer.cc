#include "runnel/training/optimizers/optimizer.h"

#include <algorithm>
#include <set>

#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/training/optimizers/checks.h"
#include "runnel/training/optimizers/clipping.h"
#include "runnel/training/optimizers/weight_copies.h"

namespace runnel::training {
namespace {

using internal::OwnerKind;
using internal::ScopeState;
using internal::StateKey;

// Returns the step, of which the Scope has taken note.
Operation Noted(const Scope& scope, Operation step) {
  internal::RootState& root_state = *ScopeState::Of(scope).root_state;
  root_state.NoteStep();
  if (!step.ok() && scope.is_eager()) root_state.NoteFailedStep(step.status());
  return step;
}

StateKey KeyOf(const Scope& scope, const Variable& variable) {
  return ScopeState::Of(scope)
      .OutermostState()
      .job_state()
      .FindKey(variable.handle())
      .value_or(StateKey{.name = variable.name()});
}

// The rate, once it has been checked. In a graph, a run checks one that is no literal.
Input CheckedRate(const Scope& s, const Input& rate) {
  constexpr std::string_view kWhat = "the learning rate";
  const Literal* const literal = rate.literal();
  const bool is_number = literal && literal->is_flexible() && literal->shape() == Shape();
  const Output scalar = is_number ? Output() : AsScalar(s, rate, kWhat);
  if (!is_number && !scalar.ok()) return scalar;
  if (!is_number && !s.is_eager()) {
    const Operation check = ops::Assert(
        s, ops::LogicalAnd(s, ops::GreaterEqual(s, scalar, 0), ops::IsFinite(s, scalar)),
        {absl::StrCat(kWhat, " must be finite and not negative, but is"), scalar});
    return ops::Identity(s.WithControlDependencies({check}), scalar);
  }
  const StatusOr<Tensor> value = is_number ? literal->ToTensor(DType::kDouble) : scalar.tensor();
  const Status checked =
      value.ok() ? CheckNotNegative(kWhat, *value->scalar<double>()) : value.status();
  if (!checked.ok()) return s.Fail(checked).output(0);
  return is_number ? rate : Input(scalar);
}

}  // namespace

Optimizer::Serial::Serial() : value(internal::NextSerial(OwnerKind::kOptimizer)) {}

Optimizer::Serial::Serial(const Serial& other) : Serial() {
  internal::MarkUsed(OwnerKind::kOptimizer, other.value);
}

Operation Optimizer::Minimize(const Scope& scope, const Output& loss,
                              const MinimizeOptions& options, Location location) {
  if (!loss.ok() && !loss.empty())
    return Noted(scope, internal::FailWith(ScopeState::Of(scope), loss.status()));
  std::vector<GradientAndVariable> gradients =
      Combine(scope.At(location), VariableGradients(scope, loss, options.variables, location));
  if (options.clip_norm)
    gradients = ClipByGlobalNorm(scope, std::move(gradients), *options.clip_norm, location);
  return Noted(scope, Updater().TakeStep(scope.At(location), gradients, options.global_step));
}

Status Optimizer::Check(const Scope& scope, const std::vector<GradientAndVariable>& gradients) {
  std::set<const Node*> updated;
  for (const GradientAndVariable& step : gradients) {
    if (step.gradient.empty()) continue;
    RUNNEL_RETURN_IF_ERROR(CheckGradient(scope, step));
    if (updated.insert(internal::GraphAccess::NodeOf(step.variable.handle())).second) continue;
    return scope.Fail(InvalidArgument("variable '", step.variable.name(), "' is given twice"))
        .status();
  }
  if (updated.empty())
    return scope
        .Fail(InvalidArgument("none of the variables has a gradient: the loss does not depend on "
                              "them, or they are frozen"))
        .status();
  for (const GradientAndVariable& step : gradients) {
    const Node* const handle = internal::GraphAccess::NodeOf(step.variable.handle());
    if (!step.gradient.empty() && trained_.try_emplace(handle, step.variable).second)
      unreported_.push_back(step.variable);
  }
  if (owner_) RUNNEL_RETURN_IF_ERROR(ReportTrained(scope));
  for (const GradientAndVariable& step : gradients) {
    if (!step.gradient.empty()) RUNNEL_RETURN_IF_ERROR(Prepare(scope, step.variable));
  }
  return OkStatus();
}

Operation Optimizer::Apply(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                           const std::optional<Variable>& global_step, Location location) {
  const Scope s = scope.At(location);
  return Noted(s, Updater().TakeStep(s, Combine(s, gradients), global_step));
}

Operation Optimizer::TakeStep(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                              const std::optional<Variable>& global_step) {
  internal::MarkUsed(OwnerKind::kOptimizer, serial_.value);
  const Scope s = scope.is_eager() ? scope : scope.NewSubScope("optimizer");
  if (const Status checked = Check(s, gradients); !checked.ok())
    return internal::FailWith(ScopeState::Of(s), checked);
  const internal::UsingScope operators(s);
  std::vector<Variable> counters;
  Input rate = learning_rate_.value_;
  if (learning_rate_.schedule_) {
    counters.push_back(State(s, "optimizer_step", int64_t{0}));
    if (!counters[0].ok())
      return internal::FailWith(ScopeState::Of(s), counters[0].handle().status());
    rate = learning_rate_.schedule_(s, ops::Cast(s, counters[0], DType::kDouble));
  }
  rate = CheckedRate(s, rate);
  if (!rate.literal() && !rate.output().ok())
    return internal::FailWith(ScopeState::Of(s), rate.output().status());
  if (global_step) counters.push_back(*global_step);
  ScopeState::Of(s).OutermostState().job_state().NoteStep();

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

// A checkpoint knows an optimizer by its place in the program and by the variables that it trains.
Status Optimizer::ReportTrained(const Scope& scope) {
  if (owner_ && unreported_.empty()) return OkStatus();
  internal::GraphBuilder& root = ScopeState::Of(scope).RootBuilder();
  internal::JobState& job = root.root_state()->job_state();
  std::set<StateKey> keys;
  for (const Variable& variable : unreported_) {
    if (internal::GraphAccess::IsEager(variable.handle()))
      RUNNEL_RETURN_IF_ERROR(internal::Guests::Receive(root, variable.handle()));
    keys.insert(KeyOf(scope, variable));
  }
  if (!owner_) {
    const int64_t ordinal = job.OrdinalOf(OwnerKind::kOptimizer, serial_.value);
    RUNNEL_ASSIGN_OR_RETURN(owner_, job.Join({OwnerKind::kOptimizer, ordinal, keys, algorithm_}));
  }
  job.AddVariables(*owner_, keys);
  unreported_.clear();
  return OkStatus();
}

Variable Optimizer::NewState(const Scope& root, const std::string& name, const Variable* trained,
                             const Input& initial_value) {
  if (algorithm_.empty()) algorithm_ = name;
  if (const Status reported = ReportTrained(root); !reported.ok())
    return internal::VariableAccess::Of(root.Fail(reported).output(0));
  StateKey key = {owner_.value_or(internal::kScopeOwner), name};
  if (trained != nullptr) {
    const StateKey its = KeyOf(root, *trained);
    key = {key.owner, its.name + "/" + name, its.owner};
  }
  return internal::VariableAccess::Create(root,
                                          trained ? ValidName(trained->name() + "/" + name) : name,
                                          initial_value, {.trainable = false}, key);
}

Variable Optimizer::Slot(const Scope& scope, const Variable& variable, const std::string& name,
                         double initial) {
  const std::pair<const void*, std::string> key(internal::GraphAccess::NodeOf(variable.handle()),
                                                name);
  if (const auto known = slots_.find(key); known != slots_.end()) return known->second.second;
  const Scope root = ScopeState::Of(scope).Root().WithDevice(variable.device());
  const internal::UsingScope outside(root, internal::UsingScope::kOutsideFunctions);
  const Variable slot = NewState(
      root, name, &variable,
      ops::Fill(root, ops::Shape(root, variable), root.AsOutput(initial, variable.dtype())));
  slots_[key] = {variable, slot};
  return slot;
}

Variable Optimizer::State(const Scope& scope, const std::string& name, const Input& initial_value) {
  if (const auto known = state_.find(name); known != state_.end()) return known->second;
  return state_[name] = NewState(ScopeState::Of(scope).Root(), name, nullptr, initial_value);
}

Output Optimizer::AsTypeOf(const Scope& scope, const Input& setting, const Variable& variable) {
  const Literal* literal = setting.literal();
  const Output value = scope.AsOutput(
      setting, literal && literal->is_flexible() ? variable.dtype() : DType::kInvalid);
  return value.dtype() == variable.dtype() ? value : ops::Cast(scope, value, variable.dtype());
}

}  // namespace runnel::training
