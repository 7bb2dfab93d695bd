// Specialization, for the passes that look into loops.

#pragma once

#include "runnel/core/runtime/pipeline.h"

namespace runnel::passes {

// A loop's function, lowered and specialized. That may fail where a loop that never runs would not.
StatusOr<FunctionBody> PrepareForLoop(const FunctionPtr& function,
                                      std::span<const ValueInfo> variables,
                                      const PassContext& context);

}  // namespace runnel::passes
