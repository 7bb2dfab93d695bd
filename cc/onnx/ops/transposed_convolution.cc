// Ops that add overlapping windows into an image.

#include <algorithm>

#include "runnel/cc/onnx/ops/convolution.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

// The gradient of a convolution with respect to an input that has its channels last, and the
// spatial sizes `sizes`.
Output Spread(const Scope& s, const Sliding& sliding, const Output& x, const Output& w,
              int64_t groups, const Output& sizes) {
  const int rank = sliding.rank();
  const Output shape =
      Join(s, {SizeAt(s, x, 0), Integers(rank == 1, 1), sizes, SizeAt(s, w, 1) * groups});
  const Output filter = AsFilter(s, w), input = ChannelsLast(s, x);
  const Integers strides = PerDimension(sliding.strides);
  const Integers dilations = PerDimension(sliding.dilations);
  if (rank == 3) {
    return ops::Conv3DBackpropInputV2(s, shape, filter, input, strides, "VALID",
                                      {.dilations = dilations});
  }
  const Output y = ops::Conv2DBackpropInput(
      s, CastTo(s, shape, DType::kInt32), rank == 1 ? ops::ExpandDims(s, filter, 0) : filter,
      SequenceAsImage(s, input, rank), strides, sliding.padding(),
      {.explicit_paddings = sliding.explicit_paddings(), .dilations = dilations});
  return ImageAsSequence(s, y, rank);
}

// The `sizes` pixels from `first` on, with zeros for those past the end.
Output Crop(const Scope& s, const Output& x, const Output& first, const Output& sizes) {
  const Output missing = ops::Maximum(s, first + sizes - ShapeOf(s, x)[Slice{1, -1}], 0);
  const Output after = Join(s, {0, missing, 0});
  const Output padded =
      ops::Pad(s, x, ops::Pack(s, {ops::ZerosLike(s, after), after}, {.axis = 1}));
  return ops::Slice(s, padded, Join(s, {0, first, 0}),
                    Join(s, {SizeAt(s, x, 0), sizes, SizeAt(s, x, -1)}));
}

// Whether the window is a whole number of strides, and the output is a crop of what it covers.
bool SplitsIntoPhases(const Sliding& sliding, const Output& w, const Integers& extra) {
  return std::ranges::all_of(Iota(0, sliding.rank()), [&](int64_t i) {
    const int64_t size = w.shape().dim(static_cast<int>(i) + 2);
    return size > 0 && size % sliding.strides[i] == 0 && sliding.dilations[i] == 1 &&
           extra[i] <= sliding.after[i];
  });
}

// The output pixels at one place within the stride are a plain convolution of the input. One
// convolution, which the compiler fuses, gives all those phases as channels (Shi et al., 2016).
Output ByPhases(const Scope& s, const OnnxNode& node, const Sliding& sliding, const Integers& extra,
                const Output& sizes) {
  const Output &x = node.input(0), &w = node.input(1);
  const int rank = sliding.rank();
  const Output batch = SizeAt(s, x, 0), inputs = SizeAt(s, w, 0), filters = SizeAt(s, w, 1);
  Sliding plain = sliding.Unpadded();
  plain.strides.assign(rank, 1);
  Integers taps, split, tap_axes, filter_order = {0}, pixel_order = {0}, first = sliding.before;
  for (int i = 0; i < rank; ++i) {
    const int64_t stride = sliding.strides[i];
    taps.push_back(w.shape().dim(i + 2) / stride);
    split.insert(split.end(), {taps[i], stride});
    tap_axes.push_back(2 + 2 * i);
    filter_order.push_back(3 + 2 * i);
    pixel_order.insert(pixel_order.end(), {1 + i, 1 + rank + i});
    // Whole strides that would be cropped are not computed.
    const int64_t skipped = std::min(first[i] / stride, taps[i] - 1);
    first[i] -= skipped * stride;
    plain.before[i] = taps[i] - 1 - skipped;
    plain.after[i] = std::max<int64_t>(taps[i] - 1 - (sliding.after[i] - extra[i]) / stride, 0);
  }
  filter_order.insert(filter_order.begin(), tap_axes.begin(), tap_axes.end());
  filter_order.push_back(1);
  pixel_order.push_back(1 + 2 * rank);

  const Output phases = ops::Prod(s, sliding.strides, 0);
  const Output reversed =
      ops::ReverseV2(s, ops::Reshape(s, w, Join(s, {inputs, filters, split})), tap_axes);
  const Output filter = ops::Reshape(s, Permute(s, reversed, filter_order),
                                     Join(s, {taps, inputs, phases * filters}));
  const Output input = ChannelsLast(s, WithChannels(s, x, rank, w.shape().dim(0)));
  Output y = ConvolveChannelsLast(s, plain, input, filter);
  if (node.has_input(2)) y = ops::BiasAdd(s, y, ops::Tile(s, node.input(2), Join(s, {phases})));
  const Output blocks = ShapeOf(s, y)[Slice{1, -1}];
  y = Permute(s, ops::Reshape(s, y, Join(s, {batch, blocks, sliding.strides, filters})),
              pixel_order);
  y = ops::Reshape(s, y, Join(s, {batch, blocks * sliding.strides, filters}));
  return ops::Slice(s, y, Join(s, {0, first, 0}), Join(s, {batch, sizes, filters}));
}

// Empty if the node leaves them to the padding.
Output RequestedSizes(const Scope& s, const OnnxNode& node, const Sliding& sliding) {
  const int rank = sliding.rank();
  if (const auto count = static_cast<int>(node.Ints("output_shape").size()); count > 0) {
    // Some exporters include the batch and the channels.
    const Integers shape = SpatialInts(node, "output_shape", count == rank + 2 ? count : rank, 1);
    return s.AsOutput(Integers(shape.end() - rank, shape.end()));
  }
  if (sliding.same == Sliding::Same::kNo) return {};
  return SpatialSizes(s, node.input(0)) * sliding.strides;
}

Outputs ConvTranspose(const Scope& s, const OnnxNode& node) {
  const Output &x = node.input(0), &w = node.input(1);
  const int64_t groups = GroupsOf(node, w);
  const Sliding sliding(node, SpatialRank(w));
  Require(RankOf(x) == RankOf(w), "the input has the shape ", x.shape(), ", but the weights ",
          w.shape());
  const Integers extra = SpatialInts(node, "output_padding", sliding.rank(), 0);
  const Output covered =
      (SpatialSizes(s, x) - 1) * sliding.strides + sliding.Spans(SpatialSizes(s, w));
  const auto uncropped = [&] { return Spread(s, sliding.Unpadded(), x, w, groups, covered); };
  Output y;
  if (const Output requested = RequestedSizes(s, node, sliding); !requested.empty()) {
    const Output total = ops::Maximum(s, covered + extra - requested, 0);
    const Output first = sliding.same == Sliding::Same::kUpper ? total / 2 : total - total / 2;
    y = Crop(s, uncropped(), first, requested);
  } else {
    const Output sizes = covered + extra - sliding.before - sliding.after;
    if (groups == 1 && SplitsIntoPhases(sliding, w, extra))
      return {ChannelsFirst(s, ByPhases(s, node, sliding, extra, sizes))};
    y = sliding.fits_attributes() && std::ranges::equal(extra, sliding.strides, std::less())
            ? Spread(s, sliding, x, w, groups, sizes)
            : Crop(s, uncropped(), s.AsOutput(sliding.before), sizes);
  }
  return {ChannelsFirst(s, node.has_input(2) ? ops::BiasAdd(s, y, node.input(2)) : y)};
}
RUNNEL_ONNX_OP("ConvTranspose", ConvTranspose,
               {.attributes = "auto_pad dilations group kernel_shape output_padding output_shape "
                              "pads strides",
                .in_float = true,
                .note = "Up to 3 spatial axes."});

// Adds up the windows along one axis at a time.
Outputs Col2Im(const Scope& s, const OnnxNode& node) {
  const Output &x = node.input(0), &sizes = node.input(1), &kernel = node.input(2);
  const int64_t count = std::max(sizes.shape().dim(0), kernel.shape().dim(0));
  Require(count >= 1 && count <= 8, "`image_shape` must be known to have 1 to 8 numbers");
  const auto rank = static_cast<int>(count);
  const Sliding sliding(node, rank);
  const Output batch = SizeAt(s, x, 0), positions = sliding.OutputSizes(s, sizes, kernel);
  const Output channels = ops::FloorDiv(s, SizeAt(s, x, 1), ops::Prod(s, kernel, 0));
  Output y = ops::Reshape(s, x, Join(s, {batch, channels, kernel, positions}));
  // Each axis's positions and taps in turn, and then the batch and the channels.
  Integers order;
  for (int i = 0; i < rank; ++i) order.insert(order.end(), {2 + rank + i, 2 + i});
  order.insert(order.end(), {0, 1});
  y = Permute(s, y, order);
  for (int i = 0; i < rank; ++i) {
    // A negative segment is dropped.
    const Output taps = sliding.Taps(s, sizes, kernel, i);
    y = ops::UnsortedSegmentSum(s, y, ops::SelectV2(s, taps < sizes[i], taps, -1), sizes[i]);
    y = MoveAxis(s, y, 2 * rank + 1 - i, 0, -1);
  }
  return {y};
}
RUNNEL_ONNX_OP("Col2Im", Col2Im, {.attributes = "dilations pads strides", .in_float = true});

}  // namespace
}  // namespace runnel::onnx
