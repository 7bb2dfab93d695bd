// Each returns the gradients, changed. Those in rows stay so.

#pragma once

#include <vector>

#include "runnel/cc/gradients/gradients.h"

namespace runnel::training {

// Scales them all alike, so that their norm as one vector is at most `limit`.
std::vector<GradientAndVariable> ClipByGlobalNorm(const Scope& scope,
                                                  std::vector<GradientAndVariable> gradients,
                                                  double limit,
                                                  Location location = Location::current());

// The same, for each by itself.
std::vector<GradientAndVariable> ClipByNorm(const Scope& scope,
                                            std::vector<GradientAndVariable> gradients,
                                            double limit, Location location = Location::current());

// Keeps each element between -limit and limit.
std::vector<GradientAndVariable> ClipByValue(const Scope& scope,
                                             std::vector<GradientAndVariable> gradients,
                                             double limit, Location location = Location::current());

}  // namespace runnel::training
