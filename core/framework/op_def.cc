#include "runnel/core/framework/op_def.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel {
namespace {

Status ValidateType(const AttrDef& attr, DType dtype) {
  if (!IsValid(dtype)) return InvalidArgument("attribute '", attr.name, "' needs a valid dtype");
  if (attr.allowed_types.empty() || std::ranges::count(attr.allowed_types, dtype) > 0) {
    return OkStatus();
  }
  return InvalidArgument("type '", attr.name, "' must be one of ",
                         absl::StrJoin(attr.allowed_types, ", "), ", but is ", dtype);
}

}  // namespace

int ArgDef::Size(const Attrs& attrs) const {
  // Readers of files ask before CompleteAttrs has refused a size out of range.
  if (!number_attr.empty())
    return static_cast<int>(std::clamp<int64_t>(attrs.Get<int64_t>(number_attr), 0, kMaxListSize));
  if (type_list_attr.empty()) return 1;
  return static_cast<int>(attrs.Get<std::vector<DType>>(type_list_attr).size());
}

DType ArgDef::TypeAt(const Attrs& attrs, int position) const {
  if (!type_list_attr.empty()) return attrs.Get<std::vector<DType>>(type_list_attr)[position];
  return type_attr.empty() ? dtype : attrs.Get<DType>(type_attr);
}

std::string ArgDef::ToString() const {
  const std::string type = type_attr + type_list_attr;
  return absl::StrCat(name, ": ", number_attr, number_attr.empty() ? "" : " * ",
                      type.empty() ? DTypeName(dtype) : type);
}

Status AttrDef::Validate(const AttrValue& value) const {
  if (value.kind() != kind) {
    return InvalidArgument("attribute '", name, "' must be of kind ", AttrKindName(kind),
                           ", but is of kind ", AttrKindName(value.kind()));
  }
  if (const auto* dtype = value.As<DType>()) return ValidateType(*this, *dtype);
  if (const auto* shape = value.As<Shape>()) return ValidateShape(*shape);
  if (const auto* shapes = value.As<std::vector<Shape>>()) {
    for (const Shape& shape : *shapes) RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  }
  if (const auto* dtypes = value.As<std::vector<DType>>()) {
    for (const DType dtype : *dtypes) RUNNEL_RETURN_IF_ERROR(ValidateType(*this, dtype));
  }
  if (const auto* number = value.As<int64_t>(); number && minimum && *number < *minimum) {
    return InvalidArgument("attribute '", name, "' must be at least ", *minimum, ", but is ",
                           *number);
  }
  if (const auto* text = value.As<std::string>();
      text && !allowed_strings.empty() && std::ranges::count(allowed_strings, *text) == 0) {
    return InvalidArgument("attribute '", name, "' must be one of ",
                           absl::StrJoin(allowed_strings, ", "), ", but is '", *text, "'");
  }
  return OkStatus();
}

const AttrDef* OpDef::FindAttr(std::string_view attr_name) const {
  const auto found = std::ranges::find(attrs, attr_name, &AttrDef::name);
  return found == attrs.end() ? nullptr : &*found;
}

StatusOr<Attrs> OpDef::CompleteAttrs(Attrs given) const {
  for (const auto& [attr_name, value] : given) {
    const AttrDef* attr = FindAttr(attr_name);
    if (attr == nullptr) return InvalidArgument("the op has no attribute '", attr_name, "'");
    RUNNEL_RETURN_IF_ERROR(attr->Validate(value));
  }
  for (const AttrDef& attr : attrs) {
    if (given.Find(attr.name) != nullptr) continue;
    if (!attr.default_value) return InvalidArgument("attribute '", attr.name, "' is missing");
    given.Set(attr.name, *attr.default_value);
  }
  for (const auto* args : {&inputs, &outputs}) {
    for (const ArgDef& arg : *args) {
      const int64_t size = arg.number_attr.empty() ? 0 : given.Get<int64_t>(arg.number_attr);
      if (size < 0 || size > kMaxListSize) {
        return InvalidArgument("'", arg.name, "' must hold 0 to ", kMaxListSize, " tensors, not ",
                               size);
      }
    }
  }
  return given;
}

}  // namespace runnel
