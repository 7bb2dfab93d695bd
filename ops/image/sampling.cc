// Ops that TensorFlow lacks, for reading images between their pixels and inside regions.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Resizing(OpBuilder& op) {
  op.Input("sizes: int64")
      .Input("scales: float")
      .Input("window: float")
      .Output("output: T")
      .Attr("T: type")
      .Attr("method: {'nearest', 'linear', 'cubic'}")
      .Attr(
          "coordinates: {'half_pixel', 'half_pixel_symmetric', 'pytorch_half_pixel', "
          "'tf_half_pixel_for_nn', 'align_corners', 'asymmetric', 'tf_crop_and_resize'} = "
          "'half_pixel'")
      .Attr(
          "rounding: {'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', "
          "'floor_unless_shrinking'} = 'round_prefer_floor'")
      .Attr("antialias: bool = false")
      .Attr("exclude_outside: bool = false")
      .Attr("cubic_coefficient: float = -0.75")
      .Attr("extrapolation_value: float = 0")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRankAtLeast(c, 0, 1));
        if (!input.has_rank()) return OkStatus();
        RUNNEL_ASSIGN_OR_RETURN(const Shape output, SpeltShapeOfRank(c, 1, input.rank()));
        c.SetOutput(0, output);
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, {input.rank()}));
        return RequireShape(c, 3, {2, input.rank()});
      });
}

RUNNEL_OP("RunnelResize")
    .Doc(
        "Resizes a tensor of any rank to the shape `sizes`, as ONNX's Resize does. `scales` has "
        "each axis's factor, which rounds to its size. `window` has the fractions at which "
        "`tf_crop_and_resize` begins and ends. Interpolation needs float or double.")
    .Input("input: T")
    .With(Resizing);
RUNNEL_OP("RunnelResizeGrad")
    .Doc("The gradient of RunnelResize, whose input had the shape `sizes`.")
    .Input("grads: T")
    .With(Resizing);

StatusOr<Shape> SampledShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRankAtLeast(c, 0, 3));
  if (images.rank() > 5) return Unimplemented("images cannot have more than 3 spatial axes");
  Dim batch = images.dim(0), points, axes = images.has_rank() ? images.rank() - 2 : kUnknownDim;
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch, &points, &axes}));
  return Shape{batch, points, images.dim(-1)};
}

void Sampling(OpBuilder& op) {
  op.Input("images: T")
      .Input("points: T")
      .With(FloatingT)
      .Attr("method: {'nearest', 'linear', 'cubic'} = 'linear'")
      .Attr("outside: {'zeros', 'border', 'reflect', 'symmetric'} = 'zeros'");
}

RUNNEL_OP("RunnelSamplePoints")
    .Doc(
        "Reads `images`, of the shape [batch, spatial..., channels], at `points`, of the shape "
        "[batch, points, spatial axes], in pixels. `reflect` and `symmetric` extend an image as "
        "MirrorPad does.")
    .With(Sampling)
    .Output("samples: T")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape samples, SampledShape(c));
      return c.SetOutputs({samples});
    });
RUNNEL_OP("RunnelSamplePointsGrad")
    .Doc("The gradients of RunnelSamplePoints.")
    .With(Sampling)
    .Input("grads: T")
    .Output("images_backprop: T")
    .Output("points_backprop: T")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape samples, SampledShape(c));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 2, samples));
      return c.SetOutputs({c.shape(0), c.shape(1)});
    });

StatusOr<Shape> PooledShape(ShapeContext& c) {
  // A cell takes the square of this many samples.
  constexpr int64_t kMostSamples = 256;
  if (c.attrs().Get<int64_t>("samples") > kMostSamples)
    return InvalidArgument("'samples' cannot be more than ", kMostSamples);
  RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRank(c, 0, 4));
  Dim boxes, four = 4;
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&boxes, &four}));
  RUNNEL_RETURN_IF_ERROR(c.Match(2, {&boxes}));
  return Shape{boxes, c.attrs().Get<int64_t>("height"), c.attrs().Get<int64_t>("width"),
               images.dim(3)};
}

void Regions(OpBuilder& op) {
  op.Input("images: T")
      .Input("boxes: T")
      .Input("box_ind: int64")
      .Output("output: T")
      .With(FloatingT)
      .Attr("height: int >= 1")
      .Attr("width: int >= 1")
      .Attr("method: {'mean', 'max_term', 'max_pixel'} = 'mean'")
      .Attr("samples: int >= 0 = 0");
}

RUNNEL_OP("RunnelPoolRegions")
    .Doc(
        "Divides each box [top, left, height, width], in pixels of the image that `box_ind` "
        "names, into cells. `mean` averages `samples` by `samples` bilinear samples in a cell, or "
        "for 0 about one a pixel (He et al., 2017). `max_term` takes the largest weighted pixel of "
        "those, and `max_pixel` the largest pixel that the cell touches.")
    .With(Regions)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape pooled, PooledShape(c));
      return c.SetOutputs({pooled});
    });
RUNNEL_OP("RunnelPoolRegionsGrad")
    .Doc("The gradient of RunnelPoolRegions with respect to the images.")
    .With(Regions)
    .Input("grads: T")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape pooled, PooledShape(c));
      c.SetOutput(0, c.shape(0));
      return RequireShape(c, 3, pooled);
    });

RUNNEL_OP("RunnelNonMaxSuppressionByClass")
    .Doc(
        "NonMaxSuppressionV3 for each image and class, of boxes [batch, boxes, 4] with scores "
        "[batch, classes, boxes]. Gives a row [image, class, box] for each box that it picks.")
    .Input("boxes: float")
    .Input("scores: float")
    .Input("max_output_size_per_class: int64")
    .Input("iou_threshold: float")
    .Input("score_threshold: float")
    .Output("selected_indices: int64")
    .ShapeFn([](ShapeContext& c) {
      Dim batch, boxes, classes, four = 4;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &boxes, &four}));
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch, &classes, &boxes}));
      c.SetOutput(0, {kUnknownDim, 3});
      return RequireScalars(c, 2, 5);
    });

}  // namespace
}  // namespace runnel
