// Runnel's tensors and DLPack functions, in the form that Python's ctypes can call.

#include <sstream>
#include <string>

#include "runnel/core/framework/dlpack.h"

using runnel::Tensor;

extern "C" {

// Null if it is refused.
Tensor* Import(void* managed, bool is_versioned) {
  runnel::StatusOr<Tensor> tensor =
      is_versioned ? runnel::FromDLPack(static_cast<DLManagedTensorVersioned*>(managed))
                   : runnel::FromDLPack(static_cast<DLManagedTensor*>(managed));
  return tensor.ok() ? new Tensor(*std::move(tensor)) : nullptr;
}

// It moves from the tensor.
void* Export(Tensor* tensor, bool is_versioned) {
  if (is_versioned) return *runnel::ToDLPack(std::move(*tensor));
  return *runnel::ToUnversionedDLPack(std::move(*tensor));
}

// The type, the shape and the elements. It lasts until the next call.
const char* Describe(const Tensor* tensor) {
  static std::string text;
  text = (std::ostringstream() << tensor->dtype() << tensor->shape() << ' ' << *tensor).str();
  return text.c_str();
}

// In Runnel's own memory.
Tensor* NewMatrix() {
  auto* const matrix = new Tensor(*Tensor::Zeros(runnel::DType::kFloat, {2, 3}));
  (*matrix->mutable_values<float>())[1] = 7;
  return matrix;
}

const void* Data(const Tensor* tensor) { return tensor->data(); }
void Delete(Tensor* tensor) { delete tensor; }
}
