#include "runnel/core/runtime/runnable.h"

#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

Status Runnable::Run(std::span<const Tensor> arguments, std::span<Tensor> results,
                     const RunControl& control) const {
  RUNNEL_RETURN_IF_ERROR(RunInto(arguments, results, {}, control));
  return RetainAll(results);  // One may view the memory that the caller lent.
}

}  // namespace runnel
