#include "runnel/core/io/graph_def/attr_protos.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/tensor_proto.h"

namespace runnel {
namespace {

using FunctionPtr = std::shared_ptr<const FunctionBody>;
using Message = proto::AttrValue;

// No result depends on these, unless the op declares one.
constexpr auto kHints = std::to_array<std::string_view>({"allowed_devices",
                                                         "clear_after_read",
                                                         "config",
                                                         "config_proto",
                                                         "debug_name",
                                                         "executor_type",
                                                         "grad_a",
                                                         "grad_b",
                                                         "grad_x",
                                                         "grad_y",
                                                         "identical_element_shapes",
                                                         "output_shapes",
                                                         "parallel_iterations",
                                                         "sparse_gradient",
                                                         "tensor_array_name",
                                                         "use_cudnn_on_gpu",
                                                         "use_locking",
                                                         "use_node_name_sharing",
                                                         "validate_indices",
                                                         "validate_shape"});

Message::ValueCase CaseOf(AttrKind kind) {
  constexpr std::array kCases = {Message::kB,    Message::kI,     Message::kF,      Message::kS,
                                 Message::kType, Message::kShape, Message::kTensor, Message::kFunc};
  return kind <= AttrKind::kFunction ? kCases.at(static_cast<size_t>(kind)) : Message::kList;
}

StatusOr<DType> ReadType(int type) {
  if (IsValid(DTypeFromProto(type))) return DTypeFromProto(type);
  return Unimplemented("the type ", ProtoDTypeName(type));
}

template <typename T>
StatusOr<AttrValue> Wrap(const StatusOr<T>& value) {
  RUNNEL_RETURN_IF_ERROR(value.status());
  return AttrValue(*value);
}

template <typename T, typename Items, typename Read>
StatusOr<AttrValue> ReadList(const Items& items, const Read& read) {
  std::vector<T> values;
  for (const auto& item : items) {
    RUNNEL_ASSIGN_OR_RETURN(values.emplace_back(), StatusOr<T>(read(item)));
  }
  return AttrValue(values);
}

// UNIMPLEMENTED names what is not supported.
StatusOr<AttrValue> ReadValue(const Message& message, AttrKind kind, int64_t& spare_bytes) {
  const Message::ListValue& list = message.list();
  switch (kind) {
    case AttrKind::kBool:
      return AttrValue(message.b());
    case AttrKind::kInt:
      return AttrValue(message.i());
    case AttrKind::kFloat:
      return AttrValue(message.f());
    case AttrKind::kString:
      return AttrValue(message.s());
    case AttrKind::kType:
      return Wrap(ReadType(message.type()));
    case AttrKind::kShape:
      return Wrap(ShapeFromProto(message.shape()));
    case AttrKind::kTensor:
      return Wrap(TensorFromProto(message.tensor(), spare_bytes));
    case AttrKind::kIntList:
      return ReadList<int64_t>(list.i(), std::identity());
    case AttrKind::kFloatList:
      return ReadList<float>(list.f(), std::identity());
    case AttrKind::kStringList:
      return ReadList<std::string>(list.s(), std::identity());
    case AttrKind::kTypeList:
      return ReadList<DType>(list.type(), ReadType);
    default:
      return ReadList<Shape>(list.shape(), ShapeFromProto);
  }
}

Status ReadAttr(const Message& message, const AttrDef& attr, SourceNode& node,
                int64_t& spare_bytes) {
  if (message.has_placeholder()) return Unimplemented("an attribute that a function's caller sets");
  const bool is_empty_list =
      message.value_case() == Message::VALUE_NOT_SET && CaseOf(attr.kind) == Message::kList;
  if (message.value_case() != CaseOf(attr.kind) && !is_empty_list)
    return InvalidArgument("it must be of kind ", AttrKindName(attr.kind));
  if (attr.kind == AttrKind::kFunction || attr.kind == AttrKind::kFunctionList) {
    std::vector<std::string>& names = node.functions[attr.name] = {};
    if (message.has_func()) names.push_back(message.func().name());
    for (const proto::NameAttrList& function : message.list().func())
      names.push_back(function.name());
    return OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const AttrValue value, ReadValue(message, attr.kind, spare_bytes));
  if (Status valid = attr.Validate(value); !valid.ok()) {
    if (attr.kind == AttrKind::kType) return Unimplemented("the type ", *value.As<DType>());
    return attr.kind == AttrKind::kString ? Unimplemented(attr.name, " '", message.s(), "'")
                                          : valid;
  }
  node.attrs.Set(attr.name, value);
  return OkStatus();
}

template <typename T, typename Write>
void IfList(const AttrValue& value, Message& message, const Write& write) {
  if (const auto* items = value.As<std::vector<T>>()) {
    Message::ListValue& list = *message.mutable_list();
    for (const T& item : *items) write(list, item);
  }
}

Status WriteValue(const AttrValue& value, Message& message) {
  if (const auto* flag = value.As<bool>()) message.set_b(*flag);
  if (const auto* number = value.As<int64_t>()) message.set_i(*number);
  if (const auto* number = value.As<float>()) message.set_f(*number);
  if (const auto* text = value.As<std::string>()) message.set_s(*text);
  if (const auto* dtype = value.As<DType>()) message.set_type(static_cast<proto::DataType>(*dtype));
  if (const auto* shape = value.As<Shape>()) ShapeToProto(*shape, *message.mutable_shape());
  if (const auto* tensor = value.As<Tensor>())
    return TensorToProto(*tensor, *message.mutable_tensor());
  IfList<int64_t>(value, message, [](auto& list, int64_t item) { list.add_i(item); });
  IfList<float>(value, message, [](auto& list, float item) { list.add_f(item); });
  IfList<std::string>(value, message,
                      [](auto& list, const std::string& item) { list.add_s(item); });
  IfList<DType>(value, message,
                [](auto& list, DType item) { list.add_type(static_cast<proto::DataType>(item)); });
  IfList<Shape>(value, message,
                [](auto& list, const Shape& item) { ShapeToProto(item, *list.add_shape()); });
  return OkStatus();
}

}  // namespace

const proto::AttrValue* FindAttr(const proto::NodeDef& message, std::string_view name) {
  const auto found = std::ranges::find(message.attr(), name, &proto::NodeDef::Attr::key);
  return found == message.attr().end() ? nullptr : &found->value();
}

Status ReadAttrs(const proto::NodeDef& message, const OpDef& op, SourceNode& node,
                 int64_t& spare_bytes) {
  for (const proto::NodeDef::Attr& entry : message.attr()) {
    const AttrDef* attr = op.FindAttr(entry.key());
    if (attr == nullptr &&
        (entry.key().starts_with('_') || std::ranges::count(kHints, entry.key()) > 0))
      continue;
    const Status read = attr == nullptr ? Unimplemented("the attribute '", entry.key(), "'")
                                        : ReadAttr(entry.value(), *attr, node, spare_bytes);
    if (read.code() == StatusCode::kUnimplemented) {
      node.unsupported.insert(absl::StrCat(op.name, " with ", read.message()));
    } else if (!read.ok()) {
      return read.WithContext(
          absl::StrCat("attribute '", entry.key(), "' of node '", node.name, "'"));
    }
  }
  return OkStatus();
}

Status WriteAttrs(const Attrs& attrs, proto::NodeDef& message,
                  FunctionRef<StatusOr<std::string>(const FunctionPtr&)> name_of) {
  for (const auto& [name, value] : attrs) {
    // Only recent versions of TensorFlow know it.
    if (name == "bad_indices_policy" && attrs.Get<std::string>(name).empty()) continue;
    proto::NodeDef::Attr& entry = *message.add_attr();
    entry.set_key(name);
    Message& written = *entry.mutable_value();
    RUNNEL_RETURN_IF_ERROR(WriteValue(value, written));
    if (const auto* function = value.As<FunctionPtr>()) {
      RUNNEL_ASSIGN_OR_RETURN(*written.mutable_func()->mutable_name(), name_of(*function));
    }
    for (const FunctionPtr& function : value.As<std::vector<FunctionPtr>>()
                                           ? *value.As<std::vector<FunctionPtr>>()
                                           : std::vector<FunctionPtr>()) {
      RUNNEL_ASSIGN_OR_RETURN(*written.mutable_list()->add_func()->mutable_name(),
                              name_of(function));
    }
  }
  return OkStatus();
}

}  // namespace runnel
