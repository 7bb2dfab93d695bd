// Gradients that need no formula of their own, because they are derived from the op.

#pragma once

#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {

// For an op that only moves its floating-point inputs' elements. It is run again on the elements'
// positions in place of their values. That tells where each element of the output came from, and
// so where its gradient is added:
//
//   x = [a, b, c]    y = [c, a, a]    positions = [2, 0, 0]    dx = [dy1 + dy2, 0, dy0]
Outputs MovedElementsGradient(S s, Op op, Dy dy);
// Its two halves. The first gives 0, 1, 2, ... in that shape. For the second, `numbers` has, for
// each element of `gradient`, the position in `shape` that it came from.
Output NumberElements(S s, Value shape);
Output SumByNumber(S s, Value gradient, Value numbers, Value shape);

// Computes the op's outputs again with `formula`, or with the op's lowering, and sweeps over those
// ops alone.
Outputs ThroughFormula(S s, Op op, Dy dy, Outputs (*formula)(S, Op));
Outputs ThroughLowering(S s, Op op, Dy dy);

}  // namespace runnel::gradients
