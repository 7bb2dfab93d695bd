// Each struct is wrapped in the other, so that dlpack.cc does all the checking.

#include <dlpack/dlpack.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dlpack.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

template <typename Outer, typename Inner>
Outer* Wrap(Inner* inner) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the next line sets the device.
  auto* const outer = new Outer{};
  outer->dl_tensor = inner->dl_tensor;
  outer->manager_ctx = inner;
  outer->deleter = [](Outer* self) {
    auto* const wrapped = static_cast<Inner*>(self->manager_ctx);
    delete self;
    if (wrapped->deleter != nullptr) wrapped->deleter(wrapped);
  };
  return outer;
}

}  // namespace

StatusOr<DLManagedTensor*> ToUnversionedDLPack(Tensor tensor) {
  if (tensor.has_value() && IsTriviallyCopyable(tensor.dtype()) && !IsSoleOwner(tensor)) {
    RUNNEL_ASSIGN_OR_RETURN(tensor, CopyTensor(tensor));
  }
  RUNNEL_ASSIGN_OR_RETURN(DLManagedTensorVersioned* const versioned, ToDLPack(std::move(tensor)));
  return Wrap<DLManagedTensor>(versioned);
}

StatusOr<Tensor> FromDLPack(DLManagedTensor* managed) {
  if (managed == nullptr) return InvalidArgument("the DLPack tensor is null");
  auto* const versioned = Wrap<DLManagedTensorVersioned>(managed);
  versioned->version = {DLPACK_MAJOR_VERSION, 0};
  return FromDLPack(versioned);
}

}  // namespace runnel
