#include "runnel/cc/graph/bind_attrs.h"

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::internal {
namespace {

DType HeldDType(const Input& input) {
  return input.literal() ? DType::kInvalid
                         : GraphAccess::EndpointOf(input.output()).info().handle.dtype;
}

DType ValueDType(const Input& input) {
  if (const Literal* literal = input.literal()) return literal->dtype();
  return input.is_variable() ? HeldDType(input) : input.output().dtype();
}

bool Allows(const AttrDef& attr, DType dtype) {
  return IsValid(dtype) &&
         (attr.allowed_types.empty() || std::ranges::count(attr.allowed_types, dtype) > 0);
}

// kInvalid if no input depends on the attribute.
DType ChooseType(const OpDef& op, Arguments arguments, const AttrDef& attr) {
  DType of_literals = DType::kInvalid;
  DType of_variable = DType::kInvalid;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const Input& input : arguments[i]) {
      if (op.inputs[i].dtype == DType::kResource) of_variable = HeldDType(input);
      if (op.inputs[i].type_attr != attr.name) continue;
      const DType dtype = ValueDType(input);
      if (input.literal() == nullptr || !input.literal()->is_flexible()) return dtype;
      const bool is_wider = IsFloating(dtype) || (dtype == DType::kInt64 && IsInteger(of_literals));
      if (of_literals == DType::kInvalid || is_wider) of_literals = dtype;
    }
  }
  if (of_literals == DType::kInvalid) return of_literals;
  if ((of_variable == DType::kString) != (of_literals == DType::kString)) of_variable = of_literals;
  for (const DType candidate : {of_variable, of_literals, DType::kFloat}) {
    if (Allows(attr, candidate)) return candidate;
  }
  return of_literals;
}

Status BindLists(const ArgDef& arg, std::span<const Input> inputs, Attrs& attrs) {
  for (const Input& input : inputs) {
    if (const Literal* literal = input.literal(); literal && literal->dtype() == DType::kInvalid) {
      return literal->ToTensor(DType::kInvalid).status().WithContext("input '" + arg.name + "'");
    }
  }
  if (!arg.number_attr.empty() && attrs.Find(arg.number_attr) == nullptr) {
    attrs.Set(arg.number_attr, int64_t{std::ssize(inputs)});
  }
  if (!arg.type_list_attr.empty() && attrs.Find(arg.type_list_attr) == nullptr) {
    std::vector<DType> dtypes;
    for (const Input& input : inputs) dtypes.push_back(ValueDType(input));
    attrs.Set(arg.type_list_attr, dtypes);
  }
  return OkStatus();
}

}  // namespace

StatusOr<Attrs> BindAttrs(const OpDef& op, Arguments arguments, Attrs attrs) {
  if (arguments.size() != op.inputs.size()) {
    return InvalidArgument("expected ", op.inputs.size(), " inputs, but got ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    RUNNEL_RETURN_IF_ERROR(BindLists(op.inputs[i], arguments[i], attrs));
  }
  for (const AttrDef& attr : op.attrs) {
    if (attr.kind != AttrKind::kType || attrs.Find(attr.name) != nullptr) continue;
    if (const DType dtype = ChooseType(op, arguments, attr); IsValid(dtype))
      attrs.Set(attr.name, dtype);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ArgDef& arg = op.inputs[i];
    if (arguments[i].empty() && !arg.type_attr.empty() && attrs.Find(arg.type_attr) == nullptr) {
      return InvalidArgument("input '", arg.name, "' must not be an empty list");
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(attrs, op.CompleteAttrs(std::move(attrs)));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ArgDef& arg = op.inputs[i];
    if (arg.Size(attrs) == std::ssize(arguments[i])) continue;
    return InvalidArgument("input '", arg.name, "' must hold ", arg.Size(attrs),
                           " tensors, but holds ", arguments[i].size());
  }
  return attrs;
}

}  // namespace runnel::internal
