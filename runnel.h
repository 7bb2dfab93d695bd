// Runnel's client API. What this header and extension.h declare, outside namespaces named
// `internal`, is public.

#pragma once

#include "runnel/cc/gradients/gradients.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/const.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/cc/ops/random_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/cc/ops/training_ops.h"
#include "runnel/cc/ops/while_loop.h"
#include "runnel/cc/plugins.h"
#include "runnel/cc/scope.h"
#include "runnel/cc/server.h"
#include "runnel/cc/session.h"
#include "runnel/cc/variable.h"
#include "runnel/cc/variables.h"
#include "runnel/training/global_step.h"
#include "runnel/training/optimizers.h"
#include "runnel/training/saver.h"
#include "runnel/training/session_manager.h"
#include "runnel/training/supervisor.h"
