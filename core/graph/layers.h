// Guesses where the layers of a model begin, from the structure of its graph alone.

#pragma once

#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/graph/stages.h"

namespace runnel {

// Tries out stages, and returns how many of their steps are not as they should be.
using StageTrial = FunctionRef<int(const std::vector<Stage>& stages)>;

// Offers `trial` a few ways to cut the function, until it finds no fault with one. In each, so many
// stages are alike that planning each kind once saves much. The function is as StageCutter wants
// it.
void FindLayers(const FunctionBody& function, StageTrial trial);

}  // namespace runnel
