#include "runnel/cc/variables/variable.h"

#include <ostream>

#include "runnel/cc/eager/eager.h"
#include "runnel/cc/eager/function_variables.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/find_op.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/numpy_text.h"
#include "runnel/core/runtime/resource_manager.h"
#include "runnel/core/runtime/variable_resource.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::ScopeState;
using internal::StateKey;
using internal::UsingScope;
using internal::VariableAccess;

Output CheckedInitialValue(const Scope& scope, const std::string& name, const Input& initial_value,
                           DType dtype) {
  Output initial = scope.WithName(name + "/initial_value").AsOutput(initial_value, dtype);
  if (!initial.ok()) return internal::FailWith(ScopeState::Of(scope), initial.status()).output(0);
  if (dtype != DType::kInvalid && dtype != initial.dtype()) {
    return scope
        .Fail(InvalidArgument("variable '", name, "' is declared ", dtype,
                              ", but its initial value is ", initial.dtype()))
        .output(0);
  }
  return initial;
}

// What a restore has left waiting for the variable, or else `initial`.
Output RestoredOr(const Scope& scope, const Output& initial, const StateKey& key,
                  const std::string& name, bool is_weight) {
  internal::JobState& job = ScopeState::Of(scope).root_state->job_state();
  const StatusOr<Tensor> restored =
      is_weight ? job.TakeWeight(key, name) : job.TakeValue(key, name);
  if (restored.ok() && !restored->has_value()) return initial;
  const Status fit =
      restored.ok() ? internal::CheckRestoredFits(name, initial.dtype(), initial.shape(), *restored)
                    : restored.status();
  return fit.ok() ? scope.AsOutput(*restored) : scope.Fail(fit).output(0);
}

// It is not made by running the op, since each would take a place among the prepared ones.
Output NewEagerHandle(const ScopeState& state, const Attrs& attrs, bool is_trainable) {
  const auto def = std::make_shared<NodeDef>(attrs.Get<std::string>("shared_name"),
                                             *internal::FindOpOrLoadPlugins("VarHandleOp"), attrs,
                                             state.location);
  Tensor handle =
      Tensor::Scalar(ResourceHandle{std::make_shared<VariableResource>(def->name),
                                    {attrs.Get<DType>("dtype"), attrs.Get<Shape>("shape")}});
  return internal::EagerResult(state, def, std::span(&handle, 1), is_trainable).output(0);
}

HandleType TypeOf(const Output& handle) {
  return handle.ok() ? GraphAccess::EndpointOf(handle).info().handle : HandleType();
}

StatusOr<Tensor> EagerValueOf(const Output& handle) {
  RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable, VariableResource::Of(*handle.tensor()));
  return variable->Read(TypeOf(handle).dtype);
}

}  // namespace

// The generated wrappers accept Variables, so this file is below them and adds ops by name.
Variable VariableAccess::Create(const Scope& root, const std::string& name,
                                const Input& initial_value, const VariableOptions& options,
                                const std::optional<StateKey>& key) {
  const UsingScope outside(root, UsingScope::kOutsideFunctions);
  ScopeState state = ScopeState::Of(root);
  RUNNEL_DCHECK(state.builder->parent() == nullptr);
  const std::string full_name = state.root_state->UniqueNodeName(name);
  Output initial = CheckedInitialValue(root, full_name, initial_value, options.dtype);
  if (!initial.ok()) return Of(initial);

  Variable variable;
  variable.local_ = options.local;
  variable.trainable_ = options.trainable && !options.local && IsFloating(initial.dtype());
  if (!options.local) {
    initial = RestoredOr(root, initial, key.value_or(StateKey{.name = full_name}), full_name,
                         variable.trainable_);
    if (!initial.ok()) return Of(initial);
  }
  const Attrs attrs = {{"container", options.local ? kLocalContainer : ""},
                       {"shared_name", full_name},
                       {"dtype", initial.dtype()},
                       {"shape", initial.shape()}};
  state.op_name = full_name;
  state.name_is_claimed = true;
  if (options.local) {
    state.device.clear();
  } else if (state.variable_placer != nullptr) {
    const int64_t count = initial.shape().is_fully_defined() ? initial.shape().num_elements() : 1;
    state.device = (*state.variable_placer)(static_cast<double>(count) * SizeOf(initial.dtype()));
  }
  variable.handle_ =
      root.is_eager() ? NewEagerHandle(state, attrs, variable.trainable_)
                      : internal::AddOp(state, "VarHandleOp", {}, attrs, state.location).output(0);
  variable.initializer_ = variable.Assign(root.WithName(full_name + "/Assign"), initial);
  if (!variable.initializer_.ok()) return Of(variable.initializer_.output(0));
  if (!root.is_eager()) {
    variable.value_ = root.WithName(full_name + "/Read").AsOutput(variable);
    state.root_state->AddInitializer(variable.initializer_);
  }
  state.root_state->AddVariable(variable);
  if (key) state.root_state->job_state().Hold(*key, variable.handle_);
  return variable;
}

Variable VariableAccess::Of(const Output& handle) {
  Variable variable;
  variable.handle_ = variable.value_ = handle;
  variable.initializer_ = handle;
  variable.trainable_ = internal::IsTrainableHandle(handle);
  return variable;
}

bool internal::IsTrainableHandle(const Output& value) {
  return GraphAccess::IsEager(value) && EagerNodeOf(value).is_trainable;
}

// A variable's own nodes wait for nothing, whatever the scope's other ops wait for.
Variable::Variable(const Scope& scope, std::string_view name, const Input& initial_value,
                   const VariableOptions& options, Location location) {
  const Scope named = scope.At(location).WithName(name);
  const ScopeState& state = ScopeState::Of(named);
  const std::string full_name = state.prefix + state.op_name;
  if (state.builder->parent() == nullptr) {
    const ScopeState* const trace = UsingScope::TraceInside(*state.builder);
    const Input initial = trace != nullptr
                              ? trace->function_variables->Lift(named, full_name, initial_value)
                              : initial_value;
    *this = VariableAccess::Create(state.Root(), full_name, initial, options);
  } else if (state.function_variables != nullptr) {
    *this = state.function_variables->FindOrCreate(named, full_name, initial_value, options);
  } else {
    *this = VariableAccess::Of(
        named.Fail(InvalidArgument("variable '", full_name, "' must be created outside the loop"))
            .output(0));
  }
}

std::string Variable::name() const {
  const std::string shared =
      ok() ? handle_.operation().attrs().Get<std::string>("shared_name") : "";
  return shared.empty() ? handle_.name() : shared;
}

DType Variable::dtype() const { return TypeOf(handle_).dtype; }
Shape Variable::shape() const { return TypeOf(handle_).shape; }

std::string Variable::device() const {
  return ok() ? GraphAccess::NodeOf(handle_)->def->device : "";
}

Output Variable::value() const {
  const bool is_eager = GraphAccess::IsEager(handle_);
  const std::shared_ptr<internal::GraphBuilder> builder = internal::BuilderOf(handle_);
  if (builder != nullptr && (is_eager || UsingScope::TraceInside(*builder) != nullptr))
    return Read(ScopeState::For(builder).ToScope());
  if (is_eager && UsingScope::Current() != nullptr)
    return Read(ScopeState(*UsingScope::Current()).ToScope());
  internal::UseRecording::Note(handle_);
  if (!is_eager) return value_;
  const StatusOr<Tensor> value = EagerValueOf(handle_);
  return value.ok() ? internal::EagerConstant({}, *value)
                    : GraphAccess::Failed(value.status()).output(0);
}

std::string Variable::ToString() const {
  if (!ok())
    return absl::StrCat("<runnel.Variable",
                        handle_.empty() ? "" : " " + handle_.status().ToString(), ">");
  std::string text = absl::StrCat("<runnel.Variable '", name(), "' shape=", NumpyShape(shape()),
                                  " dtype=", NumpyTypeName(dtype()));
  if (!GraphAccess::IsEager(handle_)) return text + ">";
  const StatusOr<Tensor> value = EagerValueOf(handle_);
  return absl::StrCat(text, ", value=", value.ok() ? NumpyText(*value) : "<uninitialized>", ">");
}

std::ostream& operator<<(std::ostream& stream, const Variable& variable) {
  return stream << variable.ToString();
}

Output Variable::Read(const Scope& scope, Location location) const {
  return scope.Call("ReadVariableOp", {handle_}, {{"dtype", dtype()}}, location).output(0);
}

Operation Variable::Assign(const Scope& scope, const Input& value, Location location) const {
  return scope.Call("AssignVariableOp", {handle_, value}, {}, location);
}

Operation Variable::AssignAdd(const Scope& scope, const Input& delta, Location location) const {
  return scope.Call("AssignAddVariableOp", {handle_, delta}, {}, location);
}

Operation Variable::AssignSub(const Scope& scope, const Input& delta, Location location) const {
  return scope.Call("AssignSubVariableOp", {handle_, delta}, {}, location);
}

}  // namespace runnel
