#include "runnel/cc/variable.h"

#include "runnel/cc/add_op.h"
#include "runnel/cc/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel {

using internal::ScopeState;

namespace {

Output CheckedInitialValue(const Scope& scope, const std::string& name, const Input& initial_value,
                           DType dtype) {
  Output initial = scope.WithName(name + "/initial_value").AsOutput(initial_value, dtype);
  if (ScopeState::Of(scope).builder->parent() != nullptr) {
    return scope.Fail(InvalidArgument("variable '", name, "' must be created outside the loop"))
        .output(0);
  }
  if (initial.ok() && dtype != DType::kInvalid && dtype != initial.dtype()) {
    return scope
        .Fail(InvalidArgument("variable '", name, "' is declared ", dtype,
                              ", but its initial value is ", initial.dtype()))
        .output(0);
  }
  return initial.ok() ? initial
                      : internal::FailWith(ScopeState::Of(scope), initial.status()).output(0);
}

}  // namespace

// The generated wrappers accept Variables, so this file is below them and adds ops by name.
Variable::Variable(const Scope& scope, std::string_view name, const Input& initial_value,
                   const VariableOptions& options, Location location)
    : local_(options.local) {
  ScopeState state = ScopeState::Of(scope.At(location).WithName(name));
  const std::string full_name = state.model->UniqueNodeName(state.prefix + state.op_name);
  state.prefix.clear();
  // A variable's own nodes wait for nothing, whatever the scope's other ops wait for.
  state.control_dependencies.clear();
  const Scope root = ScopeState(state).ToScope();

  const Output initial = CheckedInitialValue(root, full_name, initial_value, options.dtype);
  if (!initial.ok()) {
    handle_ = value_ = initial;
    initializer_ = initial;
    return;
  }
  state.op_name = full_name;
  state.name_is_claimed = true;
  handle_ = internal::AddOp(state, "VarHandleOp", {},
                            {{"container", local_ ? kLocalContainer : ""},
                             {"shared_name", full_name},
                             {"dtype", initial.dtype()},
                             {"shape", initial.shape()}},
                            state.location)
                .output(0);
  initializer_ = Assign(root.WithName(full_name + "/Assign"), initial);
  value_ = root.WithName(full_name + "/Read").AsOutput(*this);
  trainable_ = options.trainable && !local_ && IsFloating(dtype());
  if (initializer_.ok()) state.model->AddVariable(*this);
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
