#include "runnel/core/framework/tensor.h"

#include <algorithm>
#include <cstring>
#include <ostream>
#include <utility>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/resource.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/framework/variant.h"

namespace runnel {

struct internal::TensorAccess {
  static Tensor Make(DType dtype, const Shape& shape, void* data, std::shared_ptr<void> owner) {
    Tensor tensor;
    tensor.dtype_ = dtype;
    tensor.shape_ = shape;
    tensor.num_elements_ = shape.num_elements();
    tensor.data_ = data;
    tensor.owner_ = std::move(owner);
    return tensor;
  }
  static const std::shared_ptr<void>& Owner(const Tensor& tensor) { return tensor.owner_; }
};

namespace {

using internal::TensorAccess;
using ObjectTypes = TypeList<std::string, ResourceHandle, Variant>;

struct ForeignMemory {
  void operator()(void* /*data*/) { keeper = nullptr; }
  std::shared_ptr<void> keeper;
};

template <typename T>
std::shared_ptr<void> ConstructObjects(const std::shared_ptr<void>& memory, int64_t count) {
  T* const objects = static_cast<T*>(memory.get());
  std::uninitialized_default_construct_n(objects, count);
  return std::shared_ptr<T>(objects, [memory, count](T* first) { std::destroy_n(first, count); });
}

}  // namespace

StatusOr<Tensor> AllocateTensor(DType dtype, const Shape& shape, BufferPool* pool) {
  if (!IsValid(dtype)) return InvalidArgument("a tensor needs a valid dtype");
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  const int64_t count = shape.num_elements();
  if (count < 0) return InvalidArgument("a tensor needs a fully defined shape, not ", shape);
  const int64_t bytes = count * SizeOf(dtype);
  StatusOr<std::shared_ptr<void>> memory = pool ? pool->Allocate(bytes) : AllocateAligned(bytes);
  if (!memory.ok()) return memory.status().WithContext(absl::StrCat("a tensor of ", dtype, shape));
  std::shared_ptr<void> owner = std::move(*memory);
  VisitDType(ObjectTypes(), dtype, [&]<typename T> { owner = ConstructObjects<T>(owner, count); });
  void* const data = owner.get();
  return TensorAccess::Make(dtype, shape, data, std::move(owner));
}

Tensor BorrowTensor(DType dtype, const Shape& shape, void* data) {
  return TensorAccess::Make(dtype, shape, data, nullptr);
}

Tensor AdoptTensor(DType dtype, const Shape& shape, void* data, std::shared_ptr<void> keeper) {
  return TensorAccess::Make(dtype, shape, data,
                            std::shared_ptr<void>(data, ForeignMemory{std::move(keeper)}));
}

bool IsBorrowed(const Tensor& tensor) { return TensorAccess::Owner(tensor) == nullptr; }

bool IsSoleOwner(const Tensor& tensor) {
  const std::shared_ptr<void>& owner = TensorAccess::Owner(tensor);
  if (owner.use_count() != 1 || std::get_deleter<ForeignMemory>(owner) != nullptr) return false;
  // use_count() is a relaxed load. Counting up and down orders the caller's writes after the reads
  // of whichever thread let go last.
  return std::shared_ptr<void>(owner) != nullptr;
}

StatusOr<Tensor> CopyTensor(const Tensor& tensor, BufferPool* pool) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor copy, AllocateTensor(tensor.dtype(), tensor.shape(), pool));
  CopyElements(tensor.dtype(), tensor.data(), MutableData(copy), tensor.num_elements());
  return copy;
}

StatusOr<Tensor> Retain(const Tensor& tensor, BufferPool* pool) {
  if (IsBorrowed(tensor)) return CopyTensor(tensor, pool);
  return tensor;
}

Status RetainAll(std::span<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    if (!IsBorrowed(tensor)) continue;
    RUNNEL_ASSIGN_OR_RETURN(tensor, CopyTensor(tensor));
  }
  return OkStatus();
}

Tensor Reshaped(const Tensor& tensor, const Shape& shape) {
  return TensorAccess::Make(tensor.dtype(), shape, const_cast<void*>(tensor.data()),
                            TensorAccess::Owner(tensor));
}

void CopyElements(DType dtype, const void* from, void* to, int64_t count) {
  const bool objects = VisitDType(ObjectTypes(), dtype, [&]<typename T> {
    std::copy_n(static_cast<const T*>(from), count, static_cast<T*>(to));
  });
  if (!objects && count > 0) std::memcpy(to, from, count * SizeOf(dtype));
}

void FillElements(DType dtype, const void* element, void* to, int64_t count) {
  if (count == 0) return;
  CopyElements(dtype, element, to, 1);
  // Doubling what is filled needs no loop for each element size, and runs at the speed of memcpy.
  constexpr int64_t kLongestCopy = 2048;
  for (int64_t filled = 1; filled < count;) {
    const int64_t more = std::min({filled, count - filled, kLongestCopy});
    CopyElements(dtype, to, static_cast<char*>(to) + filled * SizeOf(dtype), more);
    filled += more;
  }
}

bool SameBits(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && IsTriviallyCopyable(a.dtype()) && a.shape() == b.shape() &&
         (a.num_elements() == 0 || std::memcmp(a.data(), b.data(), ByteSize(a)) == 0);
}

StatusOr<Tensor> IntegerTensor(DType dtype, const Shape& shape, std::span<const int64_t> values) {
  if (dtype == DType::kInt64) return Tensor::FromValues(shape, values);
  for (const int64_t value : values) {
    if (!std::in_range<int32_t>(value)) return InvalidArgument(value, " does not fit in int32");
  }
  return Tensor::FromValues<int32_t>(shape, std::vector<int32_t>(values.begin(), values.end()));
}

Tensor::Tensor(const Tensor& other) = default;
Tensor& Tensor::operator=(const Tensor& other) = default;
Tensor::Tensor(Tensor&& other) noexcept
    : dtype_(std::exchange(other.dtype_, DType::kInvalid)),
      device_(other.device_),
      shape_(other.shape_),
      num_elements_(std::exchange(other.num_elements_, 0)),
      data_(std::exchange(other.data_, nullptr)),
      owner_(std::move(other.owner_)) {}

Tensor::~Tensor() = default;

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  dtype_ = std::exchange(other.dtype_, DType::kInvalid);
  device_ = other.device_;
  shape_ = other.shape_;
  num_elements_ = std::exchange(other.num_elements_, 0);
  data_ = std::exchange(other.data_, nullptr);
  owner_ = std::move(other.owner_);
  return *this;
}

StatusOr<Tensor> Tensor::Zeros(DType dtype, const Shape& shape) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, shape));
  if (IsTriviallyCopyable(dtype)) std::memset(tensor.data_, 0, ByteSize(tensor));
  return tensor;
}

StatusOr<Tensor> Tensor::ViewOf(DType dtype, const Shape& shape, const void* values,
                                int64_t count) {
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  if (!shape.is_fully_defined()) {
    return InvalidArgument("a tensor needs a fully defined shape, not ", shape);
  }
  if (shape.num_elements() != count) {
    return InvalidArgument("a tensor of shape ", shape, " needs ", shape.num_elements(),
                           " values, but got ", count);
  }
  return BorrowTensor(dtype, shape, const_cast<void*>(values));
}

StatusOr<Tensor> Tensor::CopyOf(DType dtype, const Shape& shape, const void* values,
                                int64_t count) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor view, ViewOf(dtype, shape, values, count));
  return CopyTensor(view);
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << tensor.ToString();
}

Status Tensor::ExpectDType(DType wanted) const {
  if (dtype_ == wanted) return OkStatus();
  if (!has_value()) return InvalidArgument("cannot read a tensor that has no value");
  return InvalidArgument("cannot read a tensor of ", dtype_, shape_, " as ", wanted);
}

Status Tensor::ExpectOneElement() const {
  if (num_elements_ == 1) return OkStatus();
  return InvalidArgument("cannot read a tensor of ", dtype_, shape_, " as a scalar");
}

Status Tensor::Unshare() {
  if (IsSoleOwner(*this)) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(*this, CopyTensor(*this));
  return OkStatus();
}

}  // namespace runnel
