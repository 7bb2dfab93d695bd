// Ops that stand for a resource by name.

#pragma once

#include <memory>
#include <string>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/resource.h"

namespace runnel {

// A kernel that gives the handle of the resource that the attributes `container` and `shared_name`
// name. It is looked up here, once, and the handle then folds into the plan as a constant.
Kernel HandleKernel(const PrepareContext& ctx,
                    FunctionRef<std::shared_ptr<Resource>(const std::string& name)> create);

}  // namespace runnel
