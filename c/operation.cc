// What an operation tells of its inputs, its outputs and its attributes.

#include <algorithm>

#include <google/protobuf/unknown_field_set.h>

#include "runnel/c/graph.h"
#include "runnel/c/status.h"
#include "runnel/c/tensor.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/tensor_proto.h"

namespace runnel::c {
namespace {

using Value = proto::AttrValue;

constexpr auto kNoType = static_cast<TF_DataType>(0);
// As for the constants of a whole graph.
constexpr int64_t kMaxRepeatedBytes = int64_t{1} << 30;

// A reference counts as what it refers to, and a type that Runnel lacks keeps its number.
TF_DataType TypeFromProto(int type) {
  constexpr int kReferenceOffset = 100;
  type %= kReferenceOffset;
  return type > 0 && type <= proto::DT_UINT4 ? static_cast<TF_DataType>(type) : kNoType;
}

TF_DataType TypeAmong(const TF_Operation& oper, const std::vector<ArgDef>& args, int index) {
  for (const ArgDef& arg : args) {
    if (const int size = SizeOfArg(oper, arg); index >= size) {
      index -= size;
      continue;
    }
    if (arg.dtype != DType::kInvalid) return static_cast<TF_DataType>(arg.dtype);
    proto::NodeDef spare;
    const Value* const value = AttrOrDefault(oper, arg.type_attr + arg.type_list_attr, spare);
    if (value == nullptr) break;
    return TypeFromProto(arg.type_attr.empty() ? value->list().type(index) : value->type());
  }
  return kNoType;
}

StatusOr<int> ListLength(const TF_Operation& oper, std::vector<ArgDef> OpDef::* side,
                         std::string_view name) {
  if (oper.op == nullptr) return Unimplemented("Runnel has no op ", oper.node->op());
  const auto arg = std::ranges::find(oper.op->*side, name, &ArgDef::name);
  if (arg != (oper.op->*side).end()) return SizeOfArg(oper, *arg);
  return InvalidArgument(oper.op->name, " has no such argument as '", name, "'");
}

// Returns how many there are.
template <typename Items, typename T, typename Convert = std::identity>
int CopyOut(const Items& items, T* array, int most, Convert convert = {}) {
  const int count = static_cast<int>(items.size());
  std::transform(items.begin(), items.begin() + std::clamp(most, 0, count), array, convert);
  return count;
}

int RankOf(const proto::TensorShapeProto& shape) {
  return shape.unknown_rank() ? -1 : shape.dim_size();
}

void CopyDims(const proto::TensorShapeProto& shape, int64_t* dims, int most) {
  CopyOut(shape.dim(), dims, most, [](const auto& dim) { return dim.size(); });
}

TF_AttrType TypeOfEmptyList(const AttrDef* attr) {
  switch (attr == nullptr ? AttrKind::kIntList : attr->kind) {
    case AttrKind::kFloatList:
      return TF_ATTR_FLOAT;
    case AttrKind::kStringList:
      return TF_ATTR_STRING;
    case AttrKind::kTypeList:
      return TF_ATTR_TYPE;
    case AttrKind::kShapeList:
      return TF_ATTR_SHAPE;
    case AttrKind::kFunctionList:
      return TF_ATTR_FUNC;
    default:
      return TF_ATTR_INT;
  }
}

TF_AttrMetadata MetadataOf(const Value::ListValue& list, const AttrDef* attr) {
  int64_t total = 0;
  for (const std::string& text : list.s()) total += std::ssize(text);
  for (const proto::TensorShapeProto& shape : list.shape()) total += shape.dim_size();
  for (const TF_AttrMetadata& each : {TF_AttrMetadata{1, list.s_size(), TF_ATTR_STRING, total},
                                      TF_AttrMetadata{1, list.shape_size(), TF_ATTR_SHAPE, total},
                                      TF_AttrMetadata{1, list.i_size(), TF_ATTR_INT, -1},
                                      TF_AttrMetadata{1, list.f_size(), TF_ATTR_FLOAT, -1},
                                      TF_AttrMetadata{1, list.type_size(), TF_ATTR_TYPE, -1},
                                      TF_AttrMetadata{1, list.func_size(), TF_ATTR_FUNC, -1}}) {
    if (each.list_size > 0) return each;
  }
  const TF_AttrType type = TypeOfEmptyList(attr);
  return {1, 0, type, type == TF_ATTR_STRING || type == TF_ATTR_SHAPE ? 0 : -1};
}

TF_AttrMetadata MetadataOf(const Value& value, const AttrDef* attr) {
  switch (value.value_case()) {
    case Value::kS:
      return {0, -1, TF_ATTR_STRING, std::ssize(value.s())};
    case Value::kI:
      return {0, -1, TF_ATTR_INT, -1};
    case Value::kF:
      return {0, -1, TF_ATTR_FLOAT, -1};
    case Value::kB:
      return {0, -1, TF_ATTR_BOOL, -1};
    case Value::kType:
      return {0, -1, TF_ATTR_TYPE, -1};
    case Value::kShape:
      return {0, -1, TF_ATTR_SHAPE, RankOf(value.shape())};
    case Value::kTensor:
      return {0, -1, TF_ATTR_TENSOR, -1};
    case Value::kPlaceholder:
      return {0, -1, TF_ATTR_PLACEHOLDER, -1};
    case Value::kFunc:
      return {0, -1, TF_ATTR_FUNC, -1};
    default:
      return MetadataOf(value.list(), attr);
  }
}

void WithAttr(const TF_Operation* oper, const char* name, TF_Status* status,
              FunctionRef<Status(const Value&)> use) {
  Report(status, [&]() -> Status {
    if (oper == nullptr) return InvalidArgument("the operation is null");
    proto::NodeDef spare;
    const Value* const value = AttrOrDefault(*oper, name, spare);
    const Status used = value != nullptr ? use(*value) : InvalidArgument("there is none");
    if (used.ok()) return OkStatus();
    return used.WithContext(absl::StrCat("attribute '", name, "' of '", oper->node->name(), "'"));
  });
}

enum Arity { kOne, kList };

// Calls `read` if the attribute is of that type.
void ReadAttr(const TF_Operation* oper, const char* name, Arity arity, TF_AttrType type,
              TF_Status* status, FunctionRef<void(const Value&)> read) {
  WithAttr(oper, name, status, [&](const Value& value) {
    const TF_AttrMetadata actual = MetadataOf(value, nullptr);
    if ((actual.is_list != 0) != (arity == kList) || (actual.type != type && actual.list_size != 0))
      return InvalidArgument("it is of another type");
    read(value);
    return OkStatus();
  });
}

// The next `count` places of a caller's storage.
template <typename T>
T* Take(std::span<T>& storage, size_t count) {
  if (count > storage.size()) throw StatusError(InvalidArgument("the storage is too small"));
  return std::exchange(storage, storage.subspan(count)).data();
}

}  // namespace

int SizeOfArg(const TF_Operation& oper, const ArgDef& arg) {
  if (!arg.is_list()) return 1;
  proto::NodeDef spare;
  const Value* const value = AttrOrDefault(oper, arg.number_attr + arg.type_list_attr, spare);
  if (value == nullptr) return 0;
  if (arg.number_attr.empty()) return value->list().type_size();
  return static_cast<int>(std::clamp<int64_t>(value->i(), 0, kMaxListSize));
}

const Value* AttrOrDefault(const TF_Operation& oper, std::string_view name, proto::NodeDef& spare) {
  if (const Value* value = FindAttr(*oper.node, name)) return value;
  const AttrDef* const attr = oper.op == nullptr ? nullptr : oper.op->FindAttr(name);
  if (attr == nullptr || !attr->default_value) return nullptr;
  const auto no_name = [](const auto&) -> StatusOr<std::string> { return ""; };
  return WriteAttrs({{name, *attr->default_value}}, spare, no_name).ok() ? FindAttr(spare, name)
                                                                         : nullptr;
}

}  // namespace runnel::c

namespace c = runnel::c;
using c::Value;

const char* TF_OperationName(TF_Operation* oper) { return oper->node->name().c_str(); }
const char* TF_OperationOpType(TF_Operation* oper) { return oper->node->op().c_str(); }

// Runnel's NodeDef leaves that field out.
const char* TF_OperationDevice(TF_Operation* oper) {
  constexpr int kDeviceField = 4;
  const google::protobuf::UnknownFieldSet& fields = oper->node->unknown_fields();
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    // NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): it views a whole std::string.
    if (field.number() == kDeviceField && field.type() == field.TYPE_LENGTH_DELIMITED)
      return field.length_delimited().data();
    // NOLINTEND(bugprone-suspicious-stringview-data-usage)
  }
  return "";
}

int TF_OperationNumInputs(TF_Operation* oper) { return static_cast<int>(oper->inputs.size()); }
int TF_OperationNumOutputs(TF_Operation* oper) { return oper->num_outputs; }

TF_DataType TF_OperationInputType(TF_Input input) {
  const TF_Output source = TF_OperationInput(input);
  if (source.oper == nullptr || input.oper->op == nullptr) return TF_OperationOutputType(source);
  return c::TypeAmong(*input.oper, input.oper->op->inputs, input.index);
}

TF_DataType TF_OperationOutputType(TF_Output output) {
  const auto& [oper, index] = output;
  if (oper == nullptr || index < 0 || index >= oper->num_outputs) return c::kNoType;
  if (oper->op != nullptr) return c::TypeAmong(*oper, oper->op->outputs, index);
  if (oper->function != nullptr)
    return c::TypeFromProto(oper->function->signature().output_arg(index).type());
  for (const auto& [used, input] : oper->consumers) {
    if (used == index && input.oper->op != nullptr) return TF_OperationInputType(input);
  }
  return c::kNoType;
}

int TF_OperationInputListLength(TF_Operation* oper, const char* name, TF_Status* status) {
  return c::ReportOr(-1, status,
                     [&] { return c::ListLength(*oper, &runnel::OpDef::inputs, name); });
}

int TF_OperationOutputListLength(TF_Operation* oper, const char* name, TF_Status* status) {
  return c::ReportOr(-1, status,
                     [&] { return c::ListLength(*oper, &runnel::OpDef::outputs, name); });
}

TF_Output TF_OperationInput(TF_Input input) {
  const auto& [oper, index] = input;
  if (oper == nullptr || index < 0 || index >= std::ssize(oper->inputs)) return {nullptr, -1};
  return oper->inputs[index];
}

void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int most) {
  c::CopyOut(oper->inputs, inputs, most);
}

int TF_OperationOutputNumConsumers(TF_Output output) {
  return TF_OperationOutputConsumers(output, nullptr, 0);
}

int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int most) {
  int count = 0;
  for (const auto& [used, input] : output.oper->consumers) {
    if (used != output.index) continue;
    if (count < most) consumers[count] = input;
    ++count;
  }
  return count;
}

int TF_OperationNumControlInputs(TF_Operation* oper) {
  return TF_OperationGetControlInputs(oper, nullptr, 0);
}

int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** opers, int most) {
  return c::CopyOut(oper->control_inputs, opers, most);
}

int TF_OperationNumControlOutputs(TF_Operation* oper) {
  return TF_OperationGetControlOutputs(oper, nullptr, 0);
}

int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** opers, int most) {
  return c::CopyOut(oper->control_outputs, opers, most);
}

void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* node_def, TF_Status* status) {
  c::Report(status, [&] { return c::Serialize(*oper->node, node_def); });
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* name,
                                            TF_Status* status) {
  TF_AttrMetadata metadata = {};
  c::WithAttr(oper, name, status, [&](const Value& attr) {
    metadata = c::MetadataOf(attr, oper->op == nullptr ? nullptr : oper->op->FindAttr(name));
    return runnel::OkStatus();
  });
  return metadata;
}

void TF_OperationGetAttrString(TF_Operation* oper, const char* name, void* value, size_t most,
                               TF_Status* status) {
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_STRING, status,
              [&](const Value& attr) { attr.s().copy(static_cast<char*>(value), most); });
}

void TF_OperationGetAttrInt(TF_Operation* oper, const char* name, int64_t* value,
                            TF_Status* status) {
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_INT, status,
              [&](const Value& attr) { *value = attr.i(); });
}

void TF_OperationGetAttrFloat(TF_Operation* oper, const char* name, float* value,
                              TF_Status* status) {
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_FLOAT, status,
              [&](const Value& attr) { *value = attr.f(); });
}

void TF_OperationGetAttrBool(TF_Operation* oper, const char* name, unsigned char* value,
                             TF_Status* status) {
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_BOOL, status,
              [&](const Value& attr) { *value = attr.b() ? 1 : 0; });
}

void TF_OperationGetAttrType(TF_Operation* oper, const char* name, TF_DataType* value,
                             TF_Status* status) {
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_TYPE, status,
              [&](const Value& attr) { *value = c::TypeFromProto(attr.type()); });
}

void TF_OperationGetAttrShape(TF_Operation* oper, const char* name, int64_t* dims, int most,
                              TF_Status* status) {
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_SHAPE, status,
              [&](const Value& attr) { c::CopyDims(attr.shape(), dims, most); });
}

void TF_OperationGetAttrTensor(TF_Operation* oper, const char* name, TF_Tensor** value,
                               TF_Status* status) {
  *value = nullptr;
  c::ReadAttr(oper, name, c::kOne, TF_ATTR_TENSOR, status, [&](const Value& attr) {
    int64_t spare_bytes = c::kMaxRepeatedBytes;
    *value = c::ShareWithC(*runnel::TensorFromProto(attr.tensor(), spare_bytes))->release();
  });
}

void TF_OperationGetAttrIntList(TF_Operation* oper, const char* name, int64_t* values, int most,
                                TF_Status* status) {
  c::ReadAttr(oper, name, c::kList, TF_ATTR_INT, status,
              [&](const Value& attr) { c::CopyOut(attr.list().i(), values, most); });
}

void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* name, float* values, int most,
                                  TF_Status* status) {
  c::ReadAttr(oper, name, c::kList, TF_ATTR_FLOAT, status,
              [&](const Value& attr) { c::CopyOut(attr.list().f(), values, most); });
}

void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* name, TF_DataType* values,
                                 int most, TF_Status* status) {
  c::ReadAttr(oper, name, c::kList, TF_ATTR_TYPE, status, [&](const Value& attr) {
    c::CopyOut(attr.list().type(), values, most, c::TypeFromProto);
  });
}

void TF_OperationGetAttrStringList(TF_Operation* oper, const char* name, void** values,
                                   size_t* lengths, int most, void* storage, size_t storage_size,
                                   TF_Status* status) {
  c::ReadAttr(oper, name, c::kList, TF_ATTR_STRING, status, [&](const Value& attr) {
    std::span rest(static_cast<char*>(storage), storage_size);
    for (int i = 0; i < std::min(most, attr.list().s_size()); ++i) {
      const std::string& text = attr.list().s(i);
      values[i] = c::Take(rest, text.size());
      lengths[i] = text.copy(static_cast<char*>(values[i]), text.size());
    }
  });
}

void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* name, int64_t** dims,
                                  int* num_dims, int most, int64_t* storage, int storage_size,
                                  TF_Status* status) {
  c::ReadAttr(oper, name, c::kList, TF_ATTR_SHAPE, status, [&](const Value& attr) {
    std::span rest = c::SpanOf(storage, storage_size);
    for (int i = 0; i < std::min(most, attr.list().shape_size()); ++i) {
      const runnel::proto::TensorShapeProto& shape = attr.list().shape(i);
      num_dims[i] = c::RankOf(shape);
      dims[i] = c::Take(rest, shape.dim_size());
      c::CopyDims(shape, dims[i], shape.dim_size());
    }
  });
}

void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* name, TF_Buffer* attr_value,
                                   TF_Status* status) {
  c::WithAttr(oper, name, status,
              [&](const Value& attr) { return c::Serialize(attr, attr_value); });
}
