// Normalizations that use only the statistics of their own input, and no channel layout.

#include "runnel/cc/onnx/ops/layer_norm.h"

#include "runnel/cc/onnx/common.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

constexpr float kEpsilon = 1e-5F;

// Counted from the end, so that a negative axis needs no rank.
Integers AxesFrom(int64_t axis, const Output& x) {
  const int rank = axis < 0 && !x.shape().has_rank() ? kMaxRank : RankOf(x);
  return Iota(AxisOf(axis, rank) - rank, 0);
}

Output MeanOver(const Scope& s, const Output& x, const Integers& axes) {
  return ops::Mean(s, x, axes, {.keep_dims = true});
}

LayerNormResults ByAttributes(const Scope& s, const OnnxNode& node, bool subtracts_mean) {
  // Statistics are never computed in less than float, nor in less than the input's type.
  const bool is_double = node.Int("stash_type", 1) == static_cast<int64_t>(ElementType::kDouble);
  return LayerNorm(s, is_double ? CastTo(s, node.input(0), DType::kDouble) : node.input(0),
                   node.input(1), node.has_input(2) ? node.input(2) : Output(),
                   {.axis = node.Int("axis", -1),
                    .epsilon = node.Float("epsilon", kEpsilon),
                    .subtracts_mean = subtracts_mean});
}

Output Stashed(const Scope& s, const OnnxNode& node, const Output& statistic) {
  const int64_t type = node.Int("stash_type", 1);
  for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kHalf, DType::kBFloat16}) {
    if (type == static_cast<int64_t>(ElementTypeOf(dtype))) return CastTo(s, statistic, dtype);
  }
  throw StatusError(InvalidArgument("stash_type ", type, " is no floating-point type"));
}

Outputs LayerNormalization(const Scope& s, const OnnxNode& node) {
  const auto [y, mean, inverse_deviation] = ByAttributes(s, node, /*subtracts_mean=*/true);
  return {CastTo(s, y, node.input(0).dtype()), Stashed(s, node, mean),
          Stashed(s, node, inverse_deviation)};
}
RUNNEL_ONNX_OP("LayerNormalization", LayerNormalization, {.attributes = "axis epsilon stash_type"});

Outputs RmsNormalization(const Scope& s, const OnnxNode& node) {
  Require(!node.has_input(2), "it takes no bias");
  const LayerNormResults results = ByAttributes(s, node, /*subtracts_mean=*/false);
  return {CastTo(s, results.y, node.input(1).dtype()), Stashed(s, node, results.inverse_deviation)};
}
RUNNEL_ONNX_OP("RMSNormalization", RmsNormalization, {.attributes = "axis epsilon stash_type"});
// ONNX Runtime's name for it, which it puts in the standard domain.
RUNNEL_ONNX_OP("SimplifiedLayerNormalization", RmsNormalization,
               {.attributes = "axis epsilon stash_type"});

// Of input + skip + bias. The results are that, its statistics, and the sum.
template <bool kSubtractsMean>
Outputs SkipLayerNormalization(const Scope& s, const OnnxNode& node) {
  constexpr int kBias = kSubtractsMean ? 4 : 3;
  const DType dtype = node.input(0).dtype();
  // In this order, the matmul that gives the input applies both as post-ops.
  Output sum = AtLeastFloat(s, node.input(0));
  if (node.has_input(kBias)) sum = sum + AtLeastFloat(s, node.input(kBias));
  sum = sum + AtLeastFloat(s, node.input(1));
  const auto [y, mean, inverse_deviation] = LayerNorm(
      s, sum, node.input(2), kSubtractsMean && node.has_input(3) ? node.input(3) : Output(),
      {.epsilon = node.Float("epsilon", 1e-12F), .subtracts_mean = kSubtractsMean});
  return {CastTo(s, y, dtype), CastTo(s, mean, DType::kFloat),
          CastTo(s, inverse_deviation, DType::kFloat), CastTo(s, sum, dtype)};
}
RUNNEL_ONNX_OP("com.microsoft.SkipLayerNormalization", SkipLayerNormalization<true>,
               {.attributes = "epsilon"});
RUNNEL_ONNX_OP("com.microsoft.SkipSimplifiedLayerNormalization", SkipLayerNormalization<false>,
               {.attributes = "epsilon"});

Outputs LpNormalization(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int64_t p = node.Int("p", 2);
  Require(p == 1 || p == 2, "p must be 1 or 2, not ", p);
  const Output sum = ops::Sum(s, p == 1 ? ops::Abs(s, x) : ops::Square(s, x), node.Int("axis", -1),
                              {.keep_dims = true});
  // Zeros stay zeros, and the root of 0 stays out of their gradient.
  const Output divisor = ops::SelectV2(s, sum == 0, ScalarLike(s, 1, sum), sum);
  return {x / (p == 1 ? divisor : ops::Sqrt(s, divisor))};
}
RUNNEL_ONNX_OP("LpNormalization", LpNormalization, {.attributes = "axis p", .in_float = true});

Outputs MeanVarianceNormalization(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Integers axes = node.Has("axes") ? node.Ints("axes") : Integers{0, 2, 3};
  if (axes.empty()) axes = Iota(0, RankOf(x));
  const Output centred = x - MeanOver(s, x, axes);
  return {centred / (ops::Sqrt(s, MeanOver(s, ops::Square(s, centred), axes)) + 1e-9)};
}
RUNNEL_ONNX_OP("MeanVarianceNormalization", MeanVarianceNormalization,
               {.attributes = "axes", .in_float = true});

}  // namespace

LayerNormResults LayerNorm(const Scope& s, const Output& x, const Output& scale, const Output& bias,
                           const LayerNormOptions& options) {
  Require(IsFloating(x.dtype()), "it normalizes floating-point numbers, not ", x.dtype());
  const Integers axes = AxesFrom(options.axis, x);
  const Output wide = AtLeastFloat(s, x);
  const Output mean = MeanOver(s, wide, axes);
  const Output centred = options.subtracts_mean ? wide - mean : wide;
  const Output inverse_deviation =
      ops::Rsqrt(s, MeanOver(s, ops::Square(s, centred), axes) + options.epsilon);
  const Output scaled = centred * inverse_deviation * CastTo(s, scale, wide.dtype());
  return {bias.empty() ? scaled : scaled + CastTo(s, bias, wide.dtype()), mean, inverse_deviation};
}

}  // namespace runnel::onnx
