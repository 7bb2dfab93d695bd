#include "runnel/training/supervisor/preparation_mark.h"

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/cc/variables/variables.h"

namespace runnel::training {

StatusOr<PreparationMark> PreparationMark::Connect(const Scope& scope,
                                                   const SessionOptions& options) {
  std::string device;
  for (const Variable& variable : GlobalVariables(scope)) {
    if (device.empty()) device = variable.device();
  }
  const Scope s = Scope::NewRootScope().WithDevice(device);
  const Output counter = ops::VarHandleOp(s, DType::kInt64, Shape(),
                                          {.container = "_runnel", .shared_name = "preparation"});
  const Output exists = ops::VarIsInitializedOp(s, counter);
  const Output value = ops::ReadVariableOp(s, counter, DType::kInt64);
  const Output new_value = ops::Placeholder(s, DType::kInt64);
  const Operation assign = ops::AssignVariableOp(s, counter, new_value);
  RUNNEL_ASSIGN_OR_RETURN(const Session session,
                          Session::Create(s, {.target = options.target,
                                              .threads = 1,
                                              .use_plugins = false,
                                              .connection = options.connection}));
  return PreparationMark(session, exists, value, new_value, assign);
}

StatusOr<int64_t> PreparationMark::Read() const {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor exists, session_.Fetch(exists_));
  if (!*exists.scalar<bool>()) return 0;
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, session_.Fetch(value_));
  return value.scalar<int64_t>();
}

Status PreparationMark::Advance(bool to_odd) const {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t count, Read());
  const bool is_odd = count % 2 != 0;
  return session_.RunTarget(assign_, {{new_value_, count + (is_odd == to_odd ? 2 : 1)}});
}

}  // namespace runnel::training
