#include "runnel/cc/nn/initializers.h"

#include <algorithm>
#include <cmath>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/linalg_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/random_ops.h"

namespace runnel::nn {
namespace {

std::vector<int64_t> Sizes(const Shape& shape) {
  return {shape.dims().begin(), shape.dims().end()};
}

// Of variance `scale` / (in + `out_share` * out).
Initializer ByFans(double scale, double out_share, bool is_uniform) {
  return [=](const Scope& s, const Shape& shape, DType dtype, const Input& seed) {
    const auto size = [&](int axis) {
      return static_cast<double>(std::max<int64_t>(shape.dim(axis), 1));
    };
    const auto count = static_cast<double>(std::max<int64_t>(shape.num_elements(), 1));
    const double variance = scale / (count / size(-1) + out_share * count / size(-2));
    const double limit = std::sqrt(3 * variance);
    // The deviation of a standard normal that is cut off at -2 and 2.
    constexpr double kTruncatedDeviation = 0.87962566103423978;
    return (is_uniform ? RandomUniform(-limit, limit)
                       : TruncatedNormal(std::sqrt(variance) / kTruncatedDeviation))(s, shape,
                                                                                     dtype, seed);
  };
}

}  // namespace

Initializer Constant(double value) {
  return [=](const Scope& s, const Shape& shape, DType dtype, const Input&) {
    return ops::Fill(s, Sizes(shape), s.AsOutput(value, dtype));
  };
}

Initializer RandomUniform(double low, double high) {
  return [=](const Scope& s, const Shape& shape, DType dtype, const Input& seed) {
    return ops::StatelessRandomUniform(s, Sizes(shape), seed, {.dtype = dtype}) * (high - low) +
           low;
  };
}

Initializer RandomNormal(double deviation) {
  return [=](const Scope& s, const Shape& shape, DType dtype, const Input& seed) {
    return ops::StatelessRandomNormal(s, Sizes(shape), seed, {.dtype = dtype}) * deviation;
  };
}

Initializer TruncatedNormal(double deviation) {
  return [=](const Scope& s, const Shape& shape, DType dtype, const Input& seed) {
    return ops::StatelessTruncatedNormal(s, Sizes(shape), seed, {.dtype = dtype}) * deviation;
  };
}

Initializer GlorotUniform() { return ByFans(2, 1, /*is_uniform=*/true); }
Initializer GlorotNormal() { return ByFans(2, 1, /*is_uniform=*/false); }
Initializer HeUniform() { return ByFans(2, 0, /*is_uniform=*/true); }
Initializer HeNormal() { return ByFans(2, 0, /*is_uniform=*/false); }
Initializer LecunNormal() { return ByFans(1, 0, /*is_uniform=*/false); }

// If A times its transpose is L times its transpose, the rows of L^-1 A are orthonormal.
Initializer Orthogonal() {
  return [](const Scope& s, const Shape& shape, DType dtype, const Input& seed) {
    const int64_t columns = std::max<int64_t>(shape.dim(-1), 1);
    const int64_t rows = shape.num_elements() / columns;
    const Output wide = RandomNormal(1)(s, {std::min(rows, columns), std::max(rows, columns)},
                                        DType::kDouble, seed);
    const Output basis = ops::MatrixTriangularSolve(
        s, ops::Cholesky(s, ops::MatMul(s, wide, wide, {.transpose_b = true})), wide);
    return ops::Reshape(
        s, ops::Cast(s, rows > columns ? ops::Transpose(s, basis, {1, 0}) : basis, dtype),
        Sizes(shape));
  };
}

}  // namespace runnel::nn
