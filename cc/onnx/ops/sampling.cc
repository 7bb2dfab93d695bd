// Ops that read images at computed points.

#include <absl/strings/strip.h>

#include "runnel/cc/onnx/ops/convolution.h"
#include "runnel/cc/ops/image_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

Outputs GridSample(const Scope& s, const OnnxNode& node) {
  const Output &x = node.input(0), &grid = node.input(1);
  const int rank = SpatialRank(x);
  const bool is_aligned = node.Flag("align_corners");
  const std::string mode = node.String("mode", "linear");
  std::string outside = node.String("padding_mode", "zeros");
  if (outside == "reflection") outside = is_aligned ? "reflect" : "symmetric";
  const DType dtype = IsFloating(x.dtype()) ? AtLeastFloat(s, x).dtype() : DType::kDouble;

  const Output shape = ShapeOf(s, grid);
  const Output sizes = shape[Slice{1, -1}];
  const Output listed = ops::Reshape(s, grid, Join(s, {shape[0], ops::Prod(s, sizes, 0), rank}));
  // The grid has the last axis first, and goes from -1 to 1.
  const Output fractions = (ops::ReverseV2(s, CastTo(s, listed, dtype), {2}) + 1) * 0.5;
  const Output lengths = CastTo(s, SpatialSizes(s, x), dtype);
  const Output samples =
      ops::SamplePoints(s, ChannelsLast(s, CastTo(s, x, dtype)),
                        is_aligned ? fractions * (lengths - 1) : fractions * lengths - 0.5,
                        {.method = std::string(absl::StripPrefix(mode, "bi")), .outside = outside});
  const Output y = ops::Reshape(
      s, samples, ops::Reshape(s, Join(s, {shape[0], sizes, SizeAt(s, x, 1)}), {rank + 2}));
  return {CastTo(s, ChannelsFirst(s, y), x.dtype())};
}
RUNNEL_ONNX_OP("GridSample", GridSample,
               {.attributes = "align_corners mode padding_mode",
                .note = "Up to 3 spatial axes, and no strings."});

// [..., axes]: all combinations of one number from each vector.
Output Lattice(const Scope& s, const Outputs& vectors) {
  Outputs sizes;
  for (const Output& vector : vectors) sizes.push_back(SizeAt(s, vector, 0));
  const Output shape = Join(s, sizes);
  Outputs planes;
  for (const Output& vector : vectors) {
    const auto later_axes = static_cast<int>(vectors.size() - planes.size() - 1);
    planes.push_back(ops::BroadcastTo(s, PerChannel(s, vector, later_axes), shape));
  }
  return ops::Pack(s, planes, {.axis = -1});
}

Outputs AffineGrid(const Scope& s, const OnnxNode& node) {
  const Output &theta = node.input(0), &size = node.input(1);
  const int64_t length = size.shape().dim(0);
  const int64_t rank = length == kUnknownDim ? theta.shape().dim(1) : length - 2;
  Require(rank == 2 || rank == 3, "`size` must be known to have 4 or 5 numbers");
  Outputs axes;
  for (int64_t i = 0; i < rank; ++i) {
    const Output count = CastTo(s, size[i + 2], theta.dtype());
    const Output twice = 2 * CastTo(s, CountTo(s, size[i + 2]), theta.dtype());
    axes.push_back(node.Flag("align_corners") ? ops::DivNoNan(s, twice, count - 1) - 1
                                              : (twice + 1) / count - 1);
  }
  const Output points =
      ops::ReverseV2(s, ops::Reshape(s, Lattice(s, axes), Join(s, {-1, rank})), {1});
  const Output extended = ops::PadV2(s, points, {{0, 0}, {0, 1}}, 1);
  const Output moved = ops::BatchMatMulV2(s, extended, theta, {.adj_y = true});
  return {ops::Reshape(s, moved, Join(s, {size[0], size[Slice{2, 2 + rank}], rank}))};
}
RUNNEL_ONNX_OP("AffineGrid", AffineGrid, {.attributes = "align_corners", .in_float = true});

// Samples each tap of each window, and multiplies by the weights.
Outputs DeformConv(const Scope& s, const OnnxNode& node) {
  const Output &x = node.input(0), &w = node.input(1);
  const int64_t groups = GroupsOf(node, w), offset_groups = node.Int("offset_group", 1);
  Require(offset_groups >= 1, "'offset_group' must be positive");
  const int rank = SpatialRank(w);
  const Sliding sliding(node, rank);
  const Output sizes = SpatialSizes(s, x), kernel = SpatialSizes(s, w);
  const Output new_sizes = sliding.OutputSizes(s, sizes, kernel);
  const Output batch = SizeAt(s, x, 0), channels = SizeAt(s, x, 1), filters = SizeAt(s, w, 0);
  const Output taps = ops::Prod(s, kernel, 0), pixels = ops::Prod(s, new_sizes, 0);
  const Output images = batch * offset_groups, group_channels = channels / offset_groups;

  Outputs starts, steps;
  for (int i = 0; i < rank; ++i) {
    starts.push_back(CountTo(s, new_sizes[i]) * sliding.strides[i] - sliding.before[i]);
    steps.push_back(CountTo(s, kernel[i]) * sliding.dilations[i]);
  }
  const Output regular = ops::Reshape(s, Lattice(s, starts), Join(s, {pixels, 1, rank})) +
                         ops::Reshape(s, Lattice(s, steps), Join(s, {taps, rank}));
  const auto by_tap = [&](int input, int numbers) {
    return MoveAxis(s, ops::Reshape(s, node.input(input), Join(s, {images, taps, numbers, pixels})),
                    4, -1, 1);
  };
  const Output points = CastTo(s, regular, x.dtype()) + by_tap(2, rank);
  const Output grouped =
      ops::Reshape(s, x, ops::Reshape(s, Join(s, {images, group_channels, sizes}), {rank + 2}));
  Output samples = ops::SamplePoints(
      s, ChannelsLast(s, grouped), ops::Reshape(s, points, Join(s, {images, pixels * taps, rank})));
  if (node.has_input(4))
    samples = samples * ops::Reshape(s, by_tap(4, 1), Join(s, {images, pixels * taps, 1}));

  // The taps of a window become a row of an image, which a plain convolution covers.
  const Output apart =
      ops::Reshape(s, samples, Join(s, {batch, offset_groups, pixels, taps, group_channels}));
  const Output rows = ops::Reshape(s, MoveAxis(s, apart, 5, 1, 3),
                                   Join(s, {batch, pixels, taps, SizeAt(s, w, 1) * groups}));
  const Output filter = ops::Reshape(s, w, Join(s, {filters, SizeAt(s, w, 1), 1, taps}));
  Output y = ops::Conv2D(s, rows, AsFilter(s, filter), {1, 1, 1, 1}, "VALID");
  if (node.has_input(3)) y = ops::BiasAdd(s, y, node.input(3));
  return {ChannelsFirst(s, ops::Reshape(s, y, Join(s, {batch, new_sizes, filters})))};
}
RUNNEL_ONNX_OP("DeformConv", DeformConv,
               {.attributes = "dilations group kernel_shape offset_group pads strides",
                .in_float = true,
                .note = "Up to 3 spatial axes."});

}  // namespace
}  // namespace runnel::onnx
