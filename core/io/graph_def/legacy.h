// Rewrites the forms of TensorFlow 1 into those that Runnel runs.

#pragma once

#include "runnel/core/io/graph_def/source_graph.h"

namespace runnel {

// Each legacy op that is little more than another name for one of Runnel's becomes that.
Status ConvertAliases(SourceFunction& function);

// Reference variables become resources. Each op that takes a reference as a value reads it then.
Status ConvertReferences(SourceFunction& function);

// Each outermost frame of Enter and Exit becomes a While, whose functions are added to `module`.
// Those may hold further loops and branches.
Status ConvertLoops(SourceFunction& function, SourceModule& module);

// The same for Switch and Merge, which become Ifs. The function must have no loops left.
Status ConvertBranches(SourceFunction& function, SourceModule& module);

}  // namespace runnel
