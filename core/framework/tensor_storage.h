// Who owns a tensor's memory: what the runtime and kernels need, and users do not.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

class BufferPool;

// Plain elements are left uninitialized.
StatusOr<Tensor> AllocateTensor(DType dtype, const Shape& shape, BufferPool* pool = nullptr);

// A tensor over memory that it does not keep alive.
Tensor BorrowTensor(DType dtype, const Shape& shape, void* data);

// A tensor over another library's memory, which `keeper` keeps alive. It is never written.
Tensor AdoptTensor(DType dtype, const Shape& shape, void* data, std::shared_ptr<void> keeper);

bool IsBorrowed(const Tensor& tensor);

// Whether writing the elements would change no other tensor.
bool IsSoleOwner(const Tensor& tensor);

StatusOr<Tensor> CopyTensor(const Tensor& tensor, BufferPool* pool = nullptr);

// A tensor that may be kept past the current step: this one, or a copy if it is borrowed.
StatusOr<Tensor> Retain(const Tensor& tensor, BufferPool* pool = nullptr);
Status RetainAll(std::span<Tensor> tensors);

// The same elements under another shape, which must hold as many.
Tensor Reshaped(const Tensor& tensor, const Shape& shape);

// For the one who allocated the tensor, or its sole owner.
inline void* MutableData(Tensor& tensor) { return const_cast<void*>(tensor.data()); }

inline int64_t ByteSize(const Tensor& tensor) {
  return tensor.num_elements() * SizeOf(tensor.dtype());
}

// Assigns `count` elements, whether plain or not.
void CopyElements(DType dtype, const void* from, void* to, int64_t count);

// Assigns one element to `count` others.
void FillElements(DType dtype, const void* element, void* to, int64_t count);

// Whether two tensors of plain elements are the same, bit for bit.
bool SameBits(const Tensor& a, const Tensor& b);

// The elements of a tensor of integers.
std::vector<int64_t> IntegersOf(const Tensor& tensor);

// An int32 or int64 tensor; INVALID_ARGUMENT if a value does not fit.
StatusOr<Tensor> IntegerTensor(DType dtype, const Shape& shape, std::span<const int64_t> values);

}  // namespace runnel
