// Broadcasts to all ranks what a checkpoint holds besides variables.

#pragma once

#include "runnel/cc/session/session.h"

namespace runnel::training {

// Gives every rank what rank 0 has restored besides variables: the contents of the mutable tables,
// and the positions of the random ops. All ranks must call it.
Status ShareRestoredState(const Session& session);

}  // namespace runnel::training
