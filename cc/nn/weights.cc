#include "runnel/cc/nn/weights.h"

#include "absl/crc/crc32c.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::nn::internal {
namespace {

using runnel::internal::ScopeState;
using runnel::internal::UsingScope;
using runnel::internal::VariableAccess;

Scope OwnScope(const Scope& scope, std::string_view kind) {
  const std::string& name = ScopeState::Of(scope).op_name;
  ScopeState state = ScopeState::Of(scope.NewSubScope(name.empty() ? kind : name));
  state.control_dependencies.clear();
  return std::move(state).ToScope();
}

}  // namespace

Weights::Weights(const Scope& scope, std::string_view kind) : scope_(OwnScope(scope, kind)) {
  const ScopeState& state = ScopeState::Of(scope_);
  state.OutermostState().job_state().AddLayer(state.prefix);
}

std::vector<int64_t> Weights::SeedOf(const std::string& name) const {
  const ScopeState& state = ScopeState::Of(scope_);
  return {state.root_state->seed(),
          static_cast<uint32_t>(absl::ComputeCrc32c(state.prefix + name))};
}

Variable Weights::FindOrCreate(const Scope& caller, const std::string& name, const Shape& shape,
                               DType dtype, const Initializer& initializer, bool trainable) {
  const std::lock_guard lock(mutex_);
  for (const auto& [known, variable] : variables_) {
    if (known == name) return variable;
  }
  const Scope own = scope_.At(ScopeState::Of(caller).location);
  const UsingScope operators(own);
  Variable variable(own, name, initializer(own, shape, dtype, SeedOf(name)),
                    {.trainable = trainable});
  freezing_.ApplyTo(variable.handle());
  // A failure is kept too: another attempt would get another name, and miss a restored value.
  return variables_.emplace_back(name, variable).second;
}

Variable Weights::Get(const Scope& caller, const std::string& name, const Output& like,
                      const Shape& shape, const Initializer& initializer, bool trainable) {
  if (!like.ok()) return VariableAccess::Of(like);
  const auto mistake = [&](const auto&... pieces) {
    return VariableAccess::Of(
        Mistake(caller, "'", ScopeState::Of(scope_).prefix, name, "' ", pieces...));
  };
  if (!IsFloating(like.dtype())) return mistake("needs floating-point numbers, not ", like.dtype());
  if (!initializer) return mistake("has no initializer");
  if (!shape.is_fully_defined() || shape.num_elements() == 0) {
    return mistake(
        "cannot have the shape ", shape,
        "; set the layer's sizes, and `inputs` if the input's last dimension is not known");
  }
  Variable variable = FindOrCreate(caller, name, shape, like.dtype(), initializer, trainable);
  // An enclosing layer that is frozen hears of it now, before its layer asks whether it is.
  runnel::internal::UseRecording::Note(variable.handle());
  if (!variable.ok() || (variable.dtype() == like.dtype() && variable.shape() == shape))
    return variable;
  return mistake("is ", variable.dtype(), variable.shape(), ", but this call needs ", like.dtype(),
                 shape);
}

Output Weights::NextSeed(const Scope& caller) {
  const auto zero = [](const Scope& s, const Shape&, DType dtype, const Input&) {
    return s.AsOutput(0, dtype);
  };
  const Variable draws =
      FindOrCreate(caller, "draws", {}, DType::kInt64, zero, /*trainable=*/false);
  const Output count = draws.Read(caller.WithControlDependencies({draws.AssignAdd(caller, 1)}));
  // The count goes above the 32 bits of the name's number.
  return ops::AddV2(caller, ops::Mul(caller, count, {int64_t{0}, int64_t{1} << 32}),
                    SeedOf("draws"));
}

std::string Weights::name() const {
  const std::string& prefix = ScopeState::Of(scope_).prefix;
  return prefix.substr(0, prefix.size() - 1);
}

std::vector<Variable> Weights::variables() const {
  const std::lock_guard lock(mutex_);
  std::vector<Variable> all;
  for (const auto& [name, variable] : variables_) {
    if (variable.ok()) all.push_back(variable);
  }
  return all;
}

}  // namespace runnel::nn::internal
