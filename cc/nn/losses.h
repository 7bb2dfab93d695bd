// Each gives the mean over all examples. Shapes must agree: nothing is broadcast, because targets
// of [n] against predictions of [n, 1] would then give a wrong loss in silence.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::nn {

Output MeanSquaredError(const Scope& s, const Output& predictions, const Input& targets,
                        Location location = Location::current());
Output MeanAbsoluteError(const Scope& s, const Output& predictions, const Input& targets,
                         Location location = Location::current());
// Half the square of an error up to `delta`, and linear beyond.
Output HuberLoss(const Scope& s, const Output& predictions, const Input& targets, double delta = 1,
                 Location location = Location::current());

// A probability for each logit.
Output BinaryCrossEntropy(const Scope& s, const Output& logits, const Input& targets,
                          Location location = Location::current());
// A distribution over the last dimension.
Output CrossEntropy(const Scope& s, const Output& logits, const Input& targets,
                    Location location = Location::current());
// An integer for each row of logits.
Output SparseCrossEntropy(const Scope& s, const Output& logits, const Input& labels,
                          Location location = Location::current());

}  // namespace runnel::nn
