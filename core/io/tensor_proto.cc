#include "runnel/core/io/tensor_proto.h"

#include <absl/strings/ascii.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/convert.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

constexpr int kReferenceOffset = 100;

// A list of values in a message, of the type that the list has.
struct Listed {
  DType dtype;
  const void* data;
  int64_t count;
};

Listed ListedNumbers(const proto::TensorProto& message, DType dtype) {
  const auto of = []<typename T>(const google::protobuf::RepeatedField<T>& values) {
    return Listed{kDTypeOf<T>, values.data(), values.size()};
  };
  if (dtype == DType::kComplex64)
    return {dtype, message.scomplex_val().data(), message.scomplex_val_size() / 2};
  if (dtype == DType::kComplex128)
    return {dtype, message.dcomplex_val().data(), message.dcomplex_val_size() / 2};
  if (dtype == DType::kFloat) return of(message.float_val());
  if (dtype == DType::kDouble) return of(message.double_val());
  if (dtype == DType::kInt64) return of(message.int64_val());
  if (dtype == DType::kBool) return of(message.bool_val());
  if (dtype == DType::kUInt32) return of(message.uint32_val());
  if (dtype == DType::kUInt64) return of(message.uint64_val());
  return of(IsFloating(dtype) ? message.half_val() : message.int_val());
}

StatusOr<Tensor> FromContent(DType dtype, const Shape& shape, const std::string& content) {
  if (!IsTriviallyCopyable(dtype) || std::ssize(content) != shape.num_elements() * SizeOf(dtype)) {
    return DataLoss(content.size(), " bytes cannot hold ", dtype, shape);
  }
  // Any byte but 0 is true.
  const DType stored = dtype == DType::kBool ? DType::kUInt8 : dtype;
  RUNNEL_ASSIGN_OR_RETURN(
      const Tensor tensor,
      CopyTensor(BorrowTensor(stored, shape, const_cast<char*>(content.data()))));
  return ConvertTensor(tensor, dtype);
}

}  // namespace

DType DTypeFromProto(int type) {
  const auto dtype = static_cast<DType>(type > kReferenceOffset ? type - kReferenceOffset : type);
  return IsValid(dtype) ? dtype : DType::kInvalid;
}

std::string ProtoDTypeName(int type) {
  if (!proto::DataType_IsValid(type)) return absl::StrCat("dtype ", type);
  return absl::AsciiStrToLower(proto::DataType_Name(type).substr(3));
}

StatusOr<Shape> ShapeFromProto(const proto::TensorShapeProto& message) {
  Shape shape = message.unknown_rank() ? Shape::UnknownRank() : Shape();
  for (const proto::TensorShapeProto::Dim& dim : message.dim()) shape.Append(dim.size());
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

void ShapeToProto(const Shape& shape, proto::TensorShapeProto& message) {
  message.set_unknown_rank(!shape.has_rank());
  for (const int64_t size : shape.dims()) message.add_dim()->set_size(size);
}

StatusOr<Tensor> TensorFromProto(const proto::TensorProto& message, int64_t& spare_bytes) {
  const DType dtype = DTypeFromProto(message.dtype());
  if (!IsTriviallyCopyable(dtype) && dtype != DType::kString)
    return Unimplemented("a constant of ", ProtoDTypeName(message.dtype()));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeFromProto(message.tensor_shape()));
  if (!shape.is_fully_defined()) return DataLoss("a tensor cannot have the shape ", shape);
  if (!message.tensor_content().empty()) return FromContent(dtype, shape, message.tensor_content());

  const bool is_text = dtype == DType::kString;
  const Listed listed =
      is_text ? Listed{dtype, nullptr, message.string_val_size()} : ListedNumbers(message, dtype);
  const int64_t copies = shape.num_elements() - listed.count;
  if (copies < 0) return DataLoss(listed.count, " values do not fit the shape ", shape);
  const int64_t each =
      SizeOf(dtype) +
      (is_text && listed.count > 0 ? std::ssize(*message.string_val().rbegin()) : 0);
  if (copies > spare_bytes / each) {
    return ResourceExhausted("a constant of ", dtype, shape,
                             " repeats one value past the limit of memory for that");
  }
  spare_bytes -= copies * each;
  if (listed.count == 0) return Tensor::Zeros(dtype, shape);
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, shape));
  char* const data = static_cast<char*>(MutableData(tensor));
  if (is_text) {
    std::ranges::copy(message.string_val(), reinterpret_cast<std::string*>(data));
  } else {
    FindConverter(listed.dtype, SizeOf(dtype) == 2 ? DType::kUInt16 : dtype)(listed.data, data,
                                                                             listed.count);
  }
  FillElements(dtype, data + (listed.count - 1) * SizeOf(dtype),
               data + listed.count * SizeOf(dtype), copies);
  return tensor;
}

Status TensorToProto(const Tensor& tensor, proto::TensorProto& message) {
  message.set_dtype(static_cast<proto::DataType>(tensor.dtype()));
  ShapeToProto(tensor.shape(), *message.mutable_tensor_shape());
  if (IsTriviallyCopyable(tensor.dtype())) {
    message.set_tensor_content(
        std::string_view(static_cast<const char*>(tensor.data()), ByteSize(tensor)));
    return OkStatus();
  }
  if (tensor.dtype() != DType::kString)
    return Unimplemented("a constant of ", tensor.dtype(), " cannot be written");
  for (const std::string& text : *tensor.values<std::string>()) message.add_string_val(text);
  return OkStatus();
}

}  // namespace runnel
