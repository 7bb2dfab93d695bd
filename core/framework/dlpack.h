// Passes tensors to and from other libraries without a copy, by DLPack 1.x.

#pragma once

#include "runnel/core/base/status.h"
#include "runnel/core/framework/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace runnel {

// The receiver calls the result's deleter. The result is marked read-only, unless `tensor` was
// moved here and had its memory to itself. A borrowed tensor is copied.
StatusOr<DLManagedTensorVersioned*> ToDLPack(Tensor tensor);

// Takes over `managed`, even if it fails. It must be dense, row-major and on the CPU. Runnel never
// writes the memory, and the other library must not while the Tensor or a copy of it lives.
StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed);

// The same for the struct from before 1.0. It cannot forbid writes, so the elements are copied
// where ToDLPack would mark them read-only.
StatusOr<DLManagedTensor*> ToUnversionedDLPack(Tensor tensor);
StatusOr<Tensor> FromDLPack(DLManagedTensor* managed);

}  // namespace runnel
