// Replaces variables with their values, for a model that is exported with no checkpoint:
//
//   ResourceGather(VarHandleOp, ids)   becomes   GatherV2(Const, ids, 0)

#pragma once

#include <map>

#include "runnel/core/graph/graph.h"

namespace runnel {

// `values` has one for each VarHandleOp of the function. Inside its loops and branches too, what
// was a handle becomes the value. Fails if a variable is written.
StatusOr<FunctionBody> Freeze(const FunctionBody& function,
                              const std::map<const Node*, Tensor>& values);

}  // namespace runnel
