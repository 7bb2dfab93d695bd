// Pools. What Runnel's own cannot do, such as dilation, is done by gathering the windows.

#include "runnel/cc/onnx/ops/pooling.h"

#include <algorithm>
#include <limits>

#include "runnel/cc/onnx/ops/quantization.h"
#include "runnel/cc/onnx/ops/sliding.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

enum class Reduction { kMax, kMean };

struct Pool {
  Pool(const OnnxNode& node, const Output& x)
      : declared(node, SpatialRank(x)),
        sliding(declared),
        kernel(SpatialInts(node, "kernel_shape", declared.rank(), 1)) {
    Require(node.Has("kernel_shape"), "the attribute 'kernel_shape' is missing");
    for (int i = 0; i < rank(); ++i) {
      const int64_t reach = (kernel[i] - 1) * sliding.dilations[i];
      Require(std::max(sliding.before[i], sliding.after[i]) <= reach,
              "the padding must be smaller than the window");
      // Rounding up is more padding, but never so much that a window would start in it.
      if (node.Flag("ceil_mode") && sliding.same == Sliding::Same::kNo)
        sliding.after[i] = std::min(sliding.after[i] + sliding.strides[i] - 1, reach);
    }
  }

  int rank() const { return sliding.rank(); }
  bool is_native() const { return rank() <= 3 && std::ranges::max(sliding.dilations) == 1; }

  // Whether the padding is that of SAME for inputs of all sizes.
  bool pads_as_same() const {
    if (sliding.same != Sliding::Same::kNo) return sliding.same == Sliding::Same::kUpper;
    return std::ranges::all_of(Iota(0, rank()), [&](int64_t i) {
      return sliding.before[i] == (kernel[i] - 1) / 2 && sliding.after[i] == kernel[i] / 2 &&
             (sliding.strides[i] == 1 || kernel[i] <= 2);
    });
  }

  // Of a tensor that has its channels last, and its padding written out.
  Output ReducePadded(const Scope& s, Output x, Reduction reduction) const {
    const bool is_max = reduction == Reduction::kMax;
    if (!is_native()) {
      const Output sizes = ShapeOf(s, x)[Slice{1, -1}];
      for (int i = 0; i < rank(); ++i) {
        x = ops::GatherV2(s, x, sliding.Unpadded().Taps(s, sizes, s.AsOutput(kernel), i), i + 1);
        x = is_max ? ops::Max(s, x, i + 2) : ops::Mean(s, x, i + 2);
      }
      return x;
    }
    const Integers window = PerDimension(kernel), strides = PerDimension(sliding.strides);
    if (rank() == 3) {
      return is_max ? ops::MaxPool3D(s, x, window, strides, "VALID")
                    : ops::AvgPool3D(s, x, window, strides, "VALID");
    }
    const Output image = SequenceAsImage(s, x, rank());
    return ImageAsSequence(s,
                           is_max ? ops::MaxPool(s, image, window, strides, "VALID")
                                  : ops::AvgPool(s, image, window, strides, "VALID"),
                           rank());
  }

  // The padding counts as zeros.
  Output Mean(const Scope& s, const Output& x) const {
    return ReducePadded(s, sliding.Pad(s, x, s.AsOutput(kernel)), Reduction::kMean);
  }

  // Without what `ceil_mode` adds.
  Sliding declared;
  Sliding sliding;
  Integers kernel;
};

Output Maxima(const Scope& s, const Pool& pool, const Output& x) {
  const Sliding& sliding = pool.sliding;
  if (pool.is_native() && pool.rank() <= 2 && sliding.fits_attributes()) {
    const Operation pooled = s.Call(IsByte(x.dtype()) ? "_IntegerMaxPool" : "MaxPool",
                                    {SequenceAsImage(s, x, pool.rank())},
                                    {{"ksize", PerDimension(pool.kernel)},
                                     {"strides", PerDimension(sliding.strides)},
                                     {"padding", sliding.padding()},
                                     {"explicit_paddings", sliding.explicit_paddings()}});
    return ImageAsSequence(s, pooled.output(0), pool.rank());
  }
  const Output wide = IsFloating(x.dtype()) ? x : CastTo(s, x, DType::kFloat);
  const Output lowest = ScalarLike(s, -std::numeric_limits<double>::infinity(), wide);
  const Output padded = sliding.Pad(s, wide, s.AsOutput(pool.kernel), lowest);
  return CastTo(s, pool.ReducePadded(s, padded, Reduction::kMax), x.dtype());
}

// Where each window's first maximum is in the flattened `x`, which has its channels first.
Output PlacesOfMaxima(const Scope& s, const Pool& pool, const Output& x, bool is_column_major) {
  const Output shape = ShapeOf(s, x), sizes = SpatialSizes(s, x), kernel = s.AsOutput(pool.kernel);
  const Output steps = ops::Cumprod(s, sizes, 0, {.exclusive = true, .reverse = !is_column_major});
  Output values = x;
  // Last axis first, so that ties go to the first in row-major order.
  Output places = ops::BroadcastTo(s, s.AsOutput(int64_t{0}), shape);
  for (int i = pool.rank() - 1; i >= 0; --i) {
    // A tap in the padding moves to the window's nearest one that is not.
    const Output all = pool.sliding.Taps(s, sizes, kernel, i);
    const Output first = ops::FloorMod(s, all, pool.sliding.dilations[i]);
    const Output last =
        sizes[i] - 1 - ops::FloorMod(s, sizes[i] - 1 - all, pool.sliding.dilations[i]);
    const Output taps = ops::Minimum(s, ops::Maximum(s, all, first), last);
    const Output windows = ops::GatherV2(s, values, taps, i + 2);
    const Output offsets = ops::Reshape(
        s, taps * steps[i], Join(s, {ShapeOf(s, taps), Integers(pool.rank() - 1 - i, 1)}));
    const Output is_chosen =
        ops::OneHot(s, ops::ArgMax(s, windows, i + 3), static_cast<int32_t>(pool.kernel[i]),
                    int64_t{1}, int64_t{0}, {.axis = i + 3});
    places = ops::Sum(s, (ops::GatherV2(s, places, taps, i + 2) + offsets) * is_chosen, i + 3);
    values = ops::Max(s, windows, i + 3);
  }
  const Output planes = CountTo(s, shape[0] * shape[1]) * ops::Prod(s, sizes, 0);
  return places + ops::Reshape(s, planes, Join(s, {shape[Slice{0, 2}], Integers(pool.rank(), 1)}));
}

Outputs MaxPool(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Pool pool(node, x);
  return {ChannelsFirst(s, Maxima(s, pool, ChannelsLast(s, x))),
          node.wants_output(1) ? PlacesOfMaxima(s, pool, x, node.Flag("storage_order")) : Output()};
}
RUNNEL_ONNX_OP(
    "MaxPool", MaxPool,
    {.attributes = "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     .in_float = true});

Output Averages(const Scope& s, const Pool& pool, const Output& x, bool counts_padding) {
  const bool has_excess = pool.sliding.after != pool.declared.after;
  if (!pool.sliding.is_padded() || (counts_padding && !has_excess)) return pool.Mean(s, x);
  if (pool.is_native() && pool.rank() <= 2 && pool.pads_as_same() &&
      !(counts_padding && pool.declared.is_padded())) {
    const Output y = ops::AvgPool(s, SequenceAsImage(s, x, pool.rank()), PerDimension(pool.kernel),
                                  PerDimension(pool.sliding.strides), "SAME");
    return ImageAsSequence(s, y, pool.rank());
  }
  // The share of each window that counts is the mean of a mask.
  const Output one = ScalarLike(s, 1, x), kernel = s.AsOutput(pool.kernel);
  const Output pixels = ops::Fill(s, Join(s, {1, ShapeOf(s, x)[Slice{1, -1}], 1}), one);
  Sliding excess = pool.sliding.Unpadded();
  for (int i = 0; i < pool.rank(); ++i)
    excess.after[i] = pool.sliding.after[i] - pool.declared.after[i];
  const Output mask =
      excess.Pad(s, pool.declared.Pad(s, pixels, kernel, counts_padding ? one : Output()), kernel);
  return ops::DivNoNan(s, pool.Mean(s, x), pool.ReducePadded(s, mask, Reduction::kMean));
}

RUNNEL_ONNX_OP("AveragePool",
               [](const Scope& s, const OnnxNode& node) -> Outputs {
                 return {AveragePool(s, node, node.input(0))};
               },
               {.attributes = "auto_pad ceil_mode count_include_pad dilations kernel_shape pads "
                              "strides",
                .in_float = true,
                .note = "With `count_include_pad`, what `ceil_mode` adds does not count, as in "
                        "PyTorch. Before opset 19, ONNX Runtime counts it."});

// The p-norm, given a function that sums.
template <typename Sum>
Output Norm(const Scope& s, const OnnxNode& node, const Output& x, const Sum& sum) {
  const auto p = static_cast<double>(node.Int("p", 2));
  Require(p >= 1, "'p' must be positive");
  if (p == 1) return sum(ops::Abs(s, x));
  if (p == 2) return ops::Sqrt(s, sum(ops::Square(s, x)));
  return ops::Pow(s, sum(ops::Pow(s, ops::Abs(s, x), p)), 1 / p);
}

Outputs LpPool(const Scope& s, const OnnxNode& node) {
  const Pool pool(node, node.input(0));
  double taps = 1;
  for (const int64_t size : pool.kernel) taps *= static_cast<double>(size);
  const auto sum = [&](const Output& powers) { return pool.Mean(s, powers) * taps; };
  return {ChannelsFirst(s, Norm(s, node, ChannelsLast(s, node.input(0)), sum))};
}
RUNNEL_ONNX_OP("LpPool", LpPool,
               {.attributes = "auto_pad ceil_mode dilations kernel_shape p pads strides",
                .in_float = true});

Integers SpatialAxes(const OnnxNode& node) { return Iota(2, RankOf(node.input(0))); }

RUNNEL_ONNX_OP("GlobalAveragePool",
               [](const Scope& s, const OnnxNode& node) -> Outputs {
                 return {ops::Mean(s, node.input(0), SpatialAxes(node), {.keep_dims = true})};
               },
               {.in_float = true});

RUNNEL_ONNX_OP("GlobalMaxPool", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {ops::Max(s, node.input(0), SpatialAxes(node), {.keep_dims = true})};
});

Outputs GlobalLpPool(const Scope& s, const OnnxNode& node) {
  return {Norm(s, node, node.input(0), [&](const Output& powers) {
    return ops::Sum(s, powers, SpatialAxes(node), {.keep_dims = true});
  })};
}
RUNNEL_ONNX_OP("GlobalLpPool", GlobalLpPool, {.attributes = "p", .in_float = true});

Outputs MaxUnpool(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Pool pool(node, x);
  const Output sizes = (SpatialSizes(s, x) - 1) * pool.sliding.strides + pool.kernel -
                       pool.sliding.before - pool.sliding.after;
  const Output shape = Join(s, {ShapeOf(s, x)[Slice{0, 2}], sizes});
  Output values = ops::Reshape(s, x, {-1});
  if (node.has_input(2)) {
    // The standard counts the indices in `shape`, and ONNX Runtime in `output_shape`.
    const Operation check =
        ops::Assert(s, ops::All(s, node.input(2) == shape, 0),
                    {"MaxUnpool is not supported with an `output_shape` other than", shape});
    values = ops::Identity(s.WithControlDependencies({check}), values);
  }
  const Output zeros = ops::Fill(s, Join(s, {ops::Prod(s, shape, 0)}), ScalarLike(s, 0, x));
  const Output flat =
      ops::TensorScatterUpdate(s, zeros, ops::Reshape(s, node.input(1), {-1, 1}), values);
  return {ops::Reshape(s, flat, shape)};
}
RUNNEL_ONNX_OP(
    "MaxUnpool", MaxUnpool,
    {.attributes = "kernel_shape pads strides",
     .note = "An `output_shape` that changes the shape is refused: there the standard and "
             "ONNX Runtime disagree."});

}  // namespace

Output AveragePool(const Scope& s, const OnnxNode& node, const Output& x) {
  return ChannelsFirst(
      s, Averages(s, Pool(node, x), ChannelsLast(s, x), node.Flag("count_include_pad")));
}

}  // namespace runnel::onnx
