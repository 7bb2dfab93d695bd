#include "runnel/c/tensor.h"

#include <cstring>
#include <vector>

#include "runnel/c/status.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::c {
namespace {

size_t ElementBytes(TF_DataType type) {
  return type == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(type);
}

bool IsAligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % kAlignment == 0; }

Tensor Holding(void* data, std::shared_ptr<void> keeper) {
  return AdoptTensor(DType::kUInt8, {0}, data, std::move(keeper));
}

// With no memory yet.
StatusOr<TF_Tensor> Describe(TF_DataType type, const int64_t* dims, int num_dims, size_t length) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(dims, num_dims));
  if (!shape.is_fully_defined() || length < shape.num_elements() * ElementBytes(type) ||
      length > kMaxElements)
    return InvalidArgument(length, " bytes cannot hold a tensor of the shape ", shape);
  return TF_Tensor{type, shape, {}, length};
}

TF_Tensor* Allocate(StatusOr<TF_Tensor> tensor) {
  if (!tensor.ok()) return nullptr;
  StatusOr<Tensor> memory = AllocateTensor(DType::kUInt8, {static_cast<int64_t>(tensor->length)});
  if (!memory.ok()) return nullptr;
  if (tensor->type == TF_STRING) std::memset(MutableData(*memory), 0, tensor->length);
  tensor->memory = std::move(*memory);
  return new TF_Tensor(std::move(*tensor));
}

struct OwnedStrings {
  explicit OwnedStrings(size_t count) : items(count) {}
  OwnedStrings(const OwnedStrings&) = delete;
  OwnedStrings& operator=(const OwnedStrings&) = delete;
  ~OwnedStrings() {
    for (TF_TString& item : items) TF_StringDealloc(&item);
  }

  std::vector<TF_TString> items;
};

}  // namespace

StatusOr<Shape> ShapeOf(const int64_t* dims, int num_dims) {
  if (num_dims < 0) return Shape::UnknownRank();
  if (num_dims > kMaxRank || (num_dims > 0 && dims == nullptr))
    return InvalidArgument("a shape needs its sizes, and at most ", kMaxRank, " of them");
  Shape shape(SpanOf(dims, num_dims));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

StatusOr<Tensor> BorrowFromC(const TF_Tensor* tensor) {
  if (tensor == nullptr) return InvalidArgument("the TF_Tensor is null");
  const auto dtype = static_cast<DType>(tensor->type);
  if (IsTriviallyCopyable(dtype)) return BorrowTensor(dtype, tensor->shape, TF_TensorData(tensor));
  if (dtype != DType::kString)
    return Unimplemented("a TF_Tensor cannot hold the TF_DataType ", static_cast<int>(dtype));
  RUNNEL_ASSIGN_OR_RETURN(Tensor copy, AllocateTensor(dtype, tensor->shape));
  const auto* item = static_cast<const TF_TString*>(TF_TensorData(tensor));
  RUNNEL_ASSIGN_OR_RETURN(const auto texts, copy.mutable_values<std::string>());
  for (std::string& text : texts) {
    text = BytesOf(TF_StringGetDataPointer(item), TF_StringGetSize(item));
    ++item;
  }
  return copy;
}

StatusOr<Tensor> ShareFromC(const TF_Tensor* tensor) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor value, BorrowFromC(tensor));
  if (value.dtype() == DType::kString) return value;
  return AdoptTensor(value.dtype(), value.shape(), TF_TensorData(tensor),
                     std::make_shared<Tensor>(tensor->memory));
}

StatusOr<std::unique_ptr<TF_Tensor>> ShareWithC(Tensor value) {
  const auto type = static_cast<TF_DataType>(value.dtype());
  if (ElementBytes(type) == 0) return Unimplemented("a TF_Tensor cannot hold a ", value.dtype());
  auto tensor = std::make_unique<TF_Tensor>(type, value.shape(), Tensor(),
                                            value.num_elements() * ElementBytes(type));
  if (type != TF_STRING) {
    tensor->memory = std::move(value);
    return tensor;
  }
  const auto strings = std::make_shared<OwnedStrings>(value.num_elements());
  TF_TString* item = strings->items.data();
  RUNNEL_ASSIGN_OR_RETURN(const auto texts, value.values<std::string>());
  for (const std::string& text : texts) TF_StringCopy(item++, text.data(), text.size());
  tensor->memory = Holding(strings->items.data(), strings);
  return tensor;
}

}  // namespace runnel::c

namespace c = runnel::c;

size_t TF_DataTypeSize(TF_DataType type) {
  const auto dtype = static_cast<runnel::DType>(type);
  return runnel::IsTriviallyCopyable(dtype) ? runnel::SizeOf(dtype) : 0;
}

TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int num_dims, void* data,
                        size_t length, void (*deallocator)(void* data, size_t length, void* arg),
                        void* deallocator_arg) {
  const std::shared_ptr<void> keeper(data, [=](void* start) {
    if (deallocator != nullptr) deallocator(start, length, deallocator_arg);
  });
  if (data == nullptr && length > 0) return nullptr;
  runnel::StatusOr<TF_Tensor> tensor = c::Describe(type, dims, num_dims, length);
  if (!tensor.ok()) return nullptr;
  if (type == TF_STRING || c::IsAligned(data)) {
    tensor->memory = c::Holding(data, keeper);
    return new TF_Tensor(std::move(*tensor));
  }
  // The kernels would not need it, but programs have come to rely on TensorFlow's copy.
  TF_Tensor* const copy = c::Allocate(std::move(tensor));
  if (copy != nullptr && length > 0) std::memcpy(TF_TensorData(copy), data, length);
  return copy;
}

TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length) {
  return c::Allocate(c::Describe(type, dims, num_dims, length));
}

void TF_DeleteTensor(TF_Tensor* tensor) { delete tensor; }
TF_DataType TF_TensorType(const TF_Tensor* tensor) { return tensor->type; }
int TF_NumDims(const TF_Tensor* tensor) { return tensor->shape.rank(); }
int64_t TF_Dim(const TF_Tensor* tensor, int axis) { return tensor->shape.dim(axis); }
int64_t TF_TensorElementCount(const TF_Tensor* tensor) { return tensor->shape.num_elements(); }
size_t TF_TensorByteSize(const TF_Tensor* tensor) { return tensor->length; }
void* TF_TensorData(const TF_Tensor* tensor) { return const_cast<void*>(tensor->memory.data()); }
size_t TF_TensorDefaultAlignment() { return runnel::kAlignment; }
bool TF_TensorIsAligned(const TF_Tensor* tensor) { return c::IsAligned(TF_TensorData(tensor)); }

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
                          const int64_t* dims, int num_dims, TF_Status* status) {
  c::Report(status, [&]() -> runnel::Status {
    const size_t length = from->shape.num_elements() * TF_DataTypeSize(from->type);
    if (TF_DataTypeSize(type) == 0 || TF_DataTypeSize(from->type) == 0)
      return runnel::InvalidArgument("only numbers and bools can be bitcast");
    RUNNEL_ASSIGN_OR_RETURN(TF_Tensor cast, c::Describe(type, dims, num_dims, length));
    if (cast.shape.num_elements() * TF_DataTypeSize(type) != length)
      return runnel::InvalidArgument(length, " bytes are too many for the shape ", cast.shape);
    cast.memory = from->memory;
    *to = std::move(cast);
    return runnel::OkStatus();
  });
}
