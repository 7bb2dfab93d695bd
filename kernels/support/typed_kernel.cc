#include "runnel/kernels/support/typed_kernel.h"

#include "runnel/core/base/errors.h"

namespace runnel {

Status NoKernelFor(DType dtype) { return Unimplemented("the op has no kernel for ", dtype); }

}  // namespace runnel
