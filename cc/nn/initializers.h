// First values for weights. Fans are counted as for a kernel of shape [..., in, out].

#pragma once

#include <functional>

#include "runnel/cc/graph/scope.h"

namespace runnel::nn {

// `seed` is for a stateless random op. A layer derives it from the Scope's seed and the weight's
// name.
using Initializer =
    std::function<Output(const Scope&, const Shape& shape, DType dtype, const Input& seed)>;

Initializer Constant(double value);
Initializer RandomUniform(double low, double high);
Initializer RandomNormal(double deviation);
// Nothing is beyond two deviations.
Initializer TruncatedNormal(double deviation);

// Of variance 2 / (in + out), for tanh and linear layers.
Initializer GlorotUniform();
Initializer GlorotNormal();
// Of variance 2 / in, for ReLU.
Initializer HeUniform();
Initializer HeNormal();
// Of variance 1 / in.
Initializer LecunNormal();

// The rows or the columns, whichever are fewer, are orthonormal. The last dimension is the columns.
Initializer Orthogonal();

}  // namespace runnel::nn
