// Runnel's API for adding an op in C++: RUNNEL_OP, RUNNEL_KERNEL and RUNNEL_GRADIENT.

#pragma once

#include "runnel/cc/gradients/registry.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/op.h"
