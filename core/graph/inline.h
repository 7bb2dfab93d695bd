// Replaces calls with the nodes of the functions that they call.

#pragma once

#include "runnel/core/graph/graph.h"

namespace runnel {

// Whether a call whose function has an origin is inlined too.
enum class Origins { kDropped, kKept };

// The new nodes are named "CALL/NODE". Their effects wait for the call's control inputs, and
// whatever waited for the call waits for those effects.
StatusOr<FunctionBody> InlineCalls(FunctionBody function, Origins origins = Origins::kDropped);

}  // namespace runnel
