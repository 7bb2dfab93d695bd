// The one place where a prepared kernel is called.

#pragma once

#include "runnel/core/framework/kernel_call.h"

namespace runnel {

// Runs a kernel, after allocating from the pool the outputs and the scratch that it needs and that
// `call` does not have yet. Errors name the node.
Status Invoke(const PreparedKernel& kernel, internal::KernelCall call);

}  // namespace runnel
