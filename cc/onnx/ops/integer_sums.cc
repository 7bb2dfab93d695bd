#include "runnel/cc/onnx/ops/integer_sums.h"

#include "runnel/cc/onnx/ops/convolution.h"
#include "runnel/cc/onnx/ops/matmul.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

// Whether they are bytes, whose zero points have at most that rank.
bool SuitsIntegerOp(const Quantized& x, int rank) {
  const Output& zero_point = x.by.zero_point;
  return IsByte(x.values.dtype()) &&
         (zero_point.empty() || (zero_point.shape().has_rank() && RankOf(zero_point) <= rank));
}

// `exact` is empty if no op on integers suits. `multiply` takes floating-point operands.
Sums Complete(const Scope& s, const Output& exact, const Quantized& a, const Quantized& b,
              MatrixProduct multiply) {
  const auto in = [&](DType dtype) {
    return multiply(CastTo(s, Centre(s, a), dtype), CastTo(s, Centre(s, b), dtype));
  };
  if (exact.empty()) return {in(DType::kDouble)};
  const bool needs_stand_in = CarriesGradient(a.values) || CarriesGradient(b.values);
  return {exact, needs_stand_in ? in(DType::kFloat) : Output()};
}

// As ConvolveChannelsLast, over one axis or two.
Output ConvolveBytes(const Scope& s, const Sliding& sliding, const Quantized& x,
                     const Quantized& filter) {
  const int rank = sliding.rank();
  if (!sliding.fits_attributes()) {
    const Output kernel = ShapeOf(s, filter.values)[Slice{0, rank}];
    return ConvolveBytes(s, sliding.Unpadded(),
                         {sliding.Pad(s, x.values, kernel, x.ZeroPoint(s)), x.by}, filter);
  }
  const Operation sums = s.Call("_IntegerConv2D",
                                {SequenceAsImage(s, x.values, rank),
                                 rank == 1 ? ops::ExpandDims(s, filter.values, 0) : filter.values,
                                 x.ZeroPoint(s), ops::Reshape(s, filter.ZeroPoint(s), {-1})},
                                {{"strides", PerDimension(sliding.strides)},
                                 {"padding", sliding.padding()},
                                 {"explicit_paddings", sliding.explicit_paddings()},
                                 {"dilations", PerDimension(sliding.dilations)}});
  return ImageAsSequence(s, sums.output(0), rank);
}

}  // namespace

Output Sums::AsIntegers(const Scope& s) const {
  if (exact.dtype() == DType::kInt32)
    return stand_in.empty() ? exact : WithGradientOf(s, exact, stand_in);
  // From int64 a cast wraps around, as a sum of integers would have.
  return WithGradientOf(s, ops::Cast(s, ops::Cast(s, exact, DType::kInt64), DType::kInt32), exact);
}

Output Sums::AsFloats(const Scope& s, const Output& bias) const {
  Require(bias.empty() || bias.dtype() == DType::kInt32, "the bias must be int32, not ",
          bias.dtype());
  Output y =
      ops::Cast(s, bias.empty() ? exact : exact + CastTo(s, bias, exact.dtype()), DType::kFloat);
  if (stand_in.empty()) return y;
  return WithGradientOf(s, y, bias.empty() ? stand_in : stand_in + ops::Cast(s, bias, y.dtype()));
}

Sums SumsOfMatMul(const Scope& s, const Quantized& a, const Quantized& b) {
  Output exact;
  if (SuitsIntegerOp(a, 0) && SuitsIntegerOp(b, 1)) {
    exact = MatMulBy(s, a.values, b.values, [&](const Output& left, const Output& right) {
      return s.Call("_IntegerMatMul", {left, right, a.ZeroPoint(s), b.ZeroPoint(s)}).output(0);
    });
  }
  return Complete(s, exact, a, b,
                  [&](const Output& left, const Output& right) { return MatMul(s, left, right); });
}

Sums SumsOfConvolution(const Scope& s, const OnnxNode& node, const Quantized& x,
                       const Quantized& w) {
  const int64_t channels = MultiplySizes(GroupsOf(node, w.values), w.values.shape().dim(1));
  const Sliding sliding(node, SpatialRank(w.values));
  const auto as_images = [&](const Output& given) {
    const Output first = node.Flag("channels_last") ? ChannelsFirst(s, given) : given;
    return ChannelsLast(s, WithChannels(s, first, sliding.rank(), channels));
  };
  Output exact;
  if (sliding.rank() <= 2 && SuitsIntegerOp(x, 0) && IsByte(w.values.dtype()))
    exact = ConvolveBytes(s, sliding, {as_images(x.values), x.by}, {AsFilter(s, w.values), w.by});
  return Complete(s, exact, x, w, [&](const Output& images, const Output& weights) {
    return ConvolveChannelsLast(s, sliding, as_images(images), AsFilter(s, weights));
  });
}

}  // namespace runnel::onnx
