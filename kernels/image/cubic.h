#pragma once

namespace runnel {

// Keys's cubic convolution, for x in [0, 2].
template <typename T>
T Keys(T x, T a) {
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

// Its derivative.
template <typename T>
T KeysSlope(T x, T a) {
  return x < 1 ? (3 * (a + 2) * x - 2 * (a + 3)) * x : (3 * a * x - 10 * a) * x + 8 * a;
}

}  // namespace runnel
