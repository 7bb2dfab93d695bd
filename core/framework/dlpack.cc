#include "runnel/core/framework/dlpack.h"

#include <dlpack/dlpack.h>

#include <optional>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

DLDataType TypeOf(DType dtype) {
  const DLDataTypeCode code = dtype == DType::kBool               ? kDLBool
                              : dtype == DType::kBFloat16         ? kDLBfloat
                              : IsComplex(dtype)                  ? kDLComplex
                              : IsFloating(dtype)                 ? kDLFloat
                              : DTypeName(dtype).starts_with('u') ? kDLUInt
                                                                  : kDLInt;
  return {.code = static_cast<uint8_t>(code),
          .bits = static_cast<uint8_t>(8 * SizeOf(dtype)),
          .lanes = 1};
}

StatusOr<DType> DTypeOf(DLDataType type) {
  for (const DTypeTraits& traits : AllDTypes()) {
    if (!IsTriviallyCopyable(traits.dtype)) continue;
    const DLDataType own = TypeOf(traits.dtype);
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) return traits.dtype;
  }
  return Unimplemented("Runnel has no type for DLPack's code ", type.code, " with ", type.bits,
                       " bits and ", type.lanes, " lanes");
}

std::vector<int64_t> DenseStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape.dim(axis);
  return strides;
}

StatusOr<Shape> DenseShapeOf(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank)
    return InvalidArgument("a tensor cannot have ", tensor.ndim, " dimensions");
  Shape shape(std::span(tensor.shape, tensor.ndim));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  if (!shape.is_fully_defined()) return InvalidArgument("a tensor cannot have the shape ", shape);
  const std::vector<int64_t> dense = DenseStrides(shape);
  for (int axis = 0; axis < shape.rank() && tensor.strides != nullptr && shape.num_elements() > 0;
       ++axis) {
    if (shape.dim(axis) == 1 || tensor.strides[axis] == dense[axis]) continue;
    return InvalidArgument("the tensor is not dense and row-major; make it contiguous first");
  }
  return shape;
}

struct Exported {
  Tensor tensor;
  std::vector<int64_t> strides;
  std::optional<DLManagedTensorVersioned> managed = {};
};

}  // namespace

StatusOr<DLManagedTensorVersioned*> ToDLPack(Tensor tensor) {
  if (!tensor.has_value() || !IsTriviallyCopyable(tensor.dtype()))
    return InvalidArgument("DLPack cannot hold a tensor of ", tensor.dtype());
  RUNNEL_RETURN_IF_ERROR(RetainAll(std::span(&tensor, 1)));
  auto* const exported = new Exported{std::move(tensor), {}};
  Tensor& held = exported->tensor;
  exported->strides = DenseStrides(held.shape());
  return &exported->managed.emplace(DLManagedTensorVersioned{
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = exported,
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Exported*>(self->manager_ctx); },
      .flags = IsSoleOwner(held) ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY,
      .dl_tensor = {.data = MutableData(held),
                    .device = {kDLCPU, 0},
                    .ndim = held.shape().rank(),
                    .dtype = TypeOf(held.dtype()),
                    .shape = const_cast<int64_t*>(held.shape().dims().data()),
                    .strides = exported->strides.data(),
                    .byte_offset = 0}});
}

StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed) {
  if (managed == nullptr) return InvalidArgument("the DLPack tensor is null");
  const std::shared_ptr<DLManagedTensorVersioned> owner(managed,
                                                        [](DLManagedTensorVersioned* self) {
                                                          if (self->deleter != nullptr)
                                                            self->deleter(self);
                                                        });
  if (managed->version.major != DLPACK_MAJOR_VERSION)
    return Unimplemented("DLPack ", managed->version.major, " is not supported");
  const DLTensor& tensor = managed->dl_tensor;
  if (tensor.device.device_type != kDLCPU)
    return Unimplemented("the DLPack tensor is not on the CPU");
  RUNNEL_ASSIGN_OR_RETURN(const DType dtype, DTypeOf(tensor.dtype));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, DenseShapeOf(tensor));
  if (shape.num_elements() == 0) return Tensor::Zeros(dtype, shape);
  if (tensor.data == nullptr) return InvalidArgument("the DLPack tensor has no data");
  char* const data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(dtype) != 0)
    return InvalidArgument("the DLPack tensor's elements are not aligned");
  return AdoptTensor(dtype, shape, data, owner);
}

}  // namespace runnel
