// DLPack's struct from before 1.0, which is all that TensorFlow and PyTorch's `to_dlpack` give.

#pragma once

#include "runnel/core/framework/dlpack.h"

struct DLManagedTensor;

namespace runnel {

// As ToDLPack. This struct cannot forbid writes, so the elements are copied unless `tensor` was
// moved here and had its memory to itself.
StatusOr<DLManagedTensor*> ToUnversionedDLPack(Tensor tensor);

// As for the versioned struct.
StatusOr<Tensor> FromDLPack(DLManagedTensor* managed);

}  // namespace runnel
