// Ops on batches of images, of shape [batch, height, width, channels], and on boxes in them.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The first input, with the height and the width that another spells.
Status ResizedShape(ShapeContext& c, int size_input) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRank(c, 0, 4));
  RUNNEL_ASSIGN_OR_RETURN(const Shape size, SpeltShapeOfRank(c, size_input, 2));
  for (const int64_t side : {images.dim(1), images.dim(2), size.dim(0), size.dim(1)}) {
    if (side == 0 || side > INT32_MAX)
      return InvalidArgument("an image cannot have a side of ", side);
  }
  return c.SetOutputs({{images.dim(0), size.dim(0), size.dim(1), images.dim(3)}});
}

Status CheckAlignment(ShapeContext& c) {
  if (!c.attrs().Get<bool>("align_corners") || !c.attrs().Get<bool>("half_pixel_centers"))
    return OkStatus();
  return InvalidArgument("align_corners and half_pixel_centers exclude each other");
}

void Alignment(OpBuilder& op) {
  op.Attr("align_corners: bool = false")
      .Attr("half_pixel_centers: bool = false")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_RETURN_IF_ERROR(CheckAlignment(c));
        return ResizedShape(c, 1);
      });
}

void ToFloat(OpBuilder& op) {
  op.Input("images: T").Input("size: int32").Output("resized_images: float").With(NumberT);
}

RUNNEL_OP("ResizeBilinear")
    .Doc(
        "Resizes by linear interpolation. `align_corners` keeps the centres of the corner pixels "
        "in place, and `half_pixel_centers` the edges of the image.")
    .With(ToFloat)
    .With(Alignment);
RUNNEL_OP("ResizeBicubic")
    .Doc("ResizeBilinear, with cubic interpolation.")
    .With(ToFloat)
    .With(Alignment);
RUNNEL_OP("ResizeNearestNeighbor")
    .Doc("ResizeBilinear, taking the nearest pixel.")
    .Input("images: T")
    .Input("size: int32")
    .Output("resized_images: T")
    .Attr("T: type")
    .With(Alignment);
RUNNEL_OP("ResizeArea")
    .Doc("Resizes by averaging over the area that each new pixel covers.")
    .With(ToFloat)
    .Attr("align_corners: bool = false")
    .ShapeFn([](ShapeContext& c) { return ResizedShape(c, 1); });

void Scaling(OpBuilder& op) {
  op.Input("scale: float")
      .Input("translation: float")
      .Attr(
          "kernel_type: {'lanczos1', 'lanczos3', 'lanczos5', 'gaussian', 'box', 'triangle', "
          "'keyscubic', 'mitchellcubic'} = 'lanczos3'")
      .Attr("antialias: bool = true");
}

RUNNEL_OP("ScaleAndTranslate")
    .Doc(
        "Scales and then moves the images, each by [vertical, horizontal], with a filter that "
        "`antialias` widens when they shrink.")
    .With(ToFloat)
    .With(Scaling)
    .ShapeFn([](ShapeContext& c) {
      for (const int i : {2, 3}) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {2}));
      return ResizedShape(c, 1);
    });

// The first input is the gradient of a result, and the second what was resized.
Status OriginalShape(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape original, ShapeOfRank(c, 1, 4));
  c.SetOutput(0, original);
  return RequireShape(c, 0, {original.dim(0), kUnknownDim, kUnknownDim, original.dim(3)});
}

void ToOriginal(OpBuilder& op) {
  op.Input("grads: float").Input("original_image: T").Output("output: T").With(FloatingT);
}

void ResizeGradient(OpBuilder& op) {
  op.With(ToOriginal).With(Alignment).ShapeFn([](ShapeContext& c) {
    RUNNEL_RETURN_IF_ERROR(OriginalShape(c));
    return CheckAlignment(c);
  });
}

RUNNEL_OP("ResizeBilinearGrad").Doc("The gradient of ResizeBilinear.").With(ResizeGradient);
RUNNEL_OP("ResizeBicubicGrad").Doc("The gradient of ResizeBicubic.").With(ResizeGradient);
RUNNEL_OP("ScaleAndTranslateGrad")
    .Doc("The gradient of ScaleAndTranslate with respect to the images.")
    .With(ToOriginal)
    .With(Scaling)
    .ShapeFn([](ShapeContext& c) {
      for (const int i : {2, 3}) RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {2}));
      return OriginalShape(c);
    });

RUNNEL_OP("ResizeNearestNeighborGrad")
    .Doc("The gradient of ResizeNearestNeighbor, whose images had that size.")
    .Input("grads: T")
    .Input("size: int32")
    .Output("output: T")
    .With(FloatingT)
    .With(Alignment);

void Warping(OpBuilder& op) {
  op.Attr("interpolation: {'NEAREST', 'BILINEAR'}")
      .Attr("fill_mode: {'CONSTANT', 'REFLECT', 'WRAP', 'NEAREST'} = 'CONSTANT'");
}

Status CheckTransforms(ShapeContext& c, int input) {
  return RequireShape(c, input, {c.shape(input).dim(0) == 1 ? 1 : c.shape(0).dim(0), 8});
}

RUNNEL_OP("ImageProjectiveTransformV3")
    .Doc(
        "Each pixel (x, y) is read at ((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = "
        "c0 x + c1 y + 1. `transforms` has those 8 numbers for each image, or for all.")
    .Input("images: dtype")
    .Input("transforms: float")
    .Input("output_shape: int32")
    .Input("fill_value: float")
    .Output("transformed_images: dtype")
    .Attr("dtype: numbertype")
    .With(Warping)
    .Trait(OpTrait::kWidened)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(CheckTransforms(c, 1));
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(3));
      return ResizedShape(c, 2);
    });

RUNNEL_OP("RunnelImageProjectiveTransformGrad")
    .Doc(
        "The gradient of ImageProjectiveTransformV3 with respect to the images. TensorFlow lacks "
        "this op.")
    .With(ToOriginal)
    .Input("transforms: float")
    .With(Warping)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(CheckTransforms(c, 2));
      return OriginalShape(c);
    });

void Boxes(OpBuilder& op) {
  op.Input("boxes: float")
      .Input("box_ind: int32")
      .Attr("method: {'bilinear', 'nearest'} = 'bilinear'");
}

// `first` is the input with the boxes.
StatusOr<int64_t> CountBoxes(ShapeContext& c, int first) {
  Dim boxes, four = 4;
  RUNNEL_RETURN_IF_ERROR(c.Match(first, {&boxes, &four}));
  RUNNEL_RETURN_IF_ERROR(c.Match(first + 1, {&boxes}));
  return int64_t{boxes};
}

RUNNEL_OP("CropAndResize")
    .Doc(
        "For each box [y1, x1, y2, x2], in fractions of the image that `box_ind` names, its "
        "contents at one size.")
    .Input("image: T")
    .With(Boxes)
    .Input("crop_size: int32")
    .Output("crops: float")
    .With(NumberT)
    .Attr("extrapolation_value: float = 0")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t boxes, CountBoxes(c, 1));
      RUNNEL_RETURN_IF_ERROR(ResizedShape(c, 3));
      return c.SetOutputs({WithDim(c.call().output(0).shape, 0, boxes)});
    });

RUNNEL_OP("CropAndResizeGradImage")
    .Doc("The gradient of CropAndResize with respect to the images, whose shape is `image_size`.")
    .Input("grads: float")
    .With(Boxes)
    .Input("image_size: int32")
    .Output("output: T")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t boxes, CountBoxes(c, 1));
      RUNNEL_ASSIGN_OR_RETURN(const Shape images, SpeltShapeOfRank(c, 3, 4));
      c.SetOutput(0, images);
      return RequireShape(c, 0, {boxes, kUnknownDim, kUnknownDim, images.dim(3)});
    });

RUNNEL_OP("CropAndResizeGradBoxes")
    .Doc("The gradient of CropAndResize with respect to the boxes.")
    .Input("grads: float")
    .Input("image: T")
    .With(Boxes)
    .Output("output: float")
    .With(NumberT)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t boxes, CountBoxes(c, 2));
      RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRank(c, 1, 4));
      c.SetOutput(0, {boxes, 4});
      return RequireShape(c, 0, {boxes, kUnknownDim, kUnknownDim, images.dim(3)});
    });

void Colours(OpBuilder& op) {
  op.Input("images: T")
      .Output("output: T")
      .Attr("T: {half, bfloat16, float, double} = DT_FLOAT")
      .Trait(OpTrait::kWidened)
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRankAtLeast(c, 0, 1));
        c.SetOutput(0, WithDim(images, -1, 3));
        return RequireShape(c, 0, WithDim(images, -1, 3));
      });
}

RUNNEL_OP("RGBToHSV")
    .Doc(
        "Red, green and blue in the last dimension become hue, saturation and value, all in [0, "
        "1].")
    .With(Colours);
RUNNEL_OP("HSVToRGB").Doc("Undoes RGBToHSV.").With(Colours);

template <int Channels>
void Adjustment(OpBuilder& op) {
  op.With(Colours).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRankAtLeast(c, 0, 3));
    RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, WithDim(images, -1, Channels)));
    c.SetOutput(0, images);
    return c.RequireScalar(1);
  });
}

RUNNEL_OP("AdjustContrastv2")
    .Doc("Multiplies each pixel's distance from the mean of its image's channel.")
    .With(Adjustment<kUnknownDim>)
    .Input("contrast_factor: float");
RUNNEL_OP("AdjustHue")
    .Doc("Turns the hue of RGB images by `delta`, of which 1 is a whole turn.")
    .With(Adjustment<3>)
    .Input("delta: float");
RUNNEL_OP("AdjustSaturation")
    .Doc("Multiplies the saturation of RGB images, and keeps it in [0, 1].")
    .With(Adjustment<3>)
    .Input("scale: float");

Status SuppressionShape(ShapeContext& c) {
  Dim boxes, four = 4;
  const bool has_overlaps = c.call().node.InputDef(0).name == "overlaps";
  RUNNEL_RETURN_IF_ERROR(c.Match(0, {&boxes, has_overlaps ? &boxes : &four}));
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&boxes}));
  RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 2, c.num_inputs()));
  int64_t size = kUnknownDim;
  if (c.num_outputs() > 1 && c.attrs().Get<bool>("pad_to_max_output_size")) {
    RUNNEL_ASSIGN_OR_RETURN(size, SizeFromInput(c, 2));
  }
  for (int i = 0; i < c.num_outputs(); ++i)
    c.SetOutput(i, i > 0 && i + 1 == c.num_outputs() ? Shape() : Shape{size});
  return OkStatus();
}

void Suppression(OpBuilder& op) {
  op.Input("boxes: T")
      .Input("scores: T")
      .Input("max_output_size: int32")
      .Output("selected_indices: int32")
      .Attr("T: {half, float} = DT_FLOAT")
      .Trait(OpTrait::kWidened)
      .ShapeFn(SuppressionShape);
}

void Overlap(OpBuilder& op) {
  op.With(Suppression)
      .Input("iou_threshold: T_threshold")
      .Attr("T_threshold: {half, float} = DT_FLOAT");
}
void Padded(OpBuilder& op) {
  op.Output("valid_outputs: int32").Attr("pad_to_max_output_size: bool = false");
}

RUNNEL_OP("NonMaxSuppressionV2")
    .Doc(
        "Picks boxes [y1, x1, y2, x2] from the best score down, leaving out those whose "
        "intersection over union with a picked one is above the threshold.")
    .With(Overlap);
RUNNEL_OP("NonMaxSuppressionV3")
    .Doc("NonMaxSuppressionV2, of the boxes that score above `score_threshold`.")
    .With(Overlap)
    .Input("score_threshold: T_threshold");
RUNNEL_OP("NonMaxSuppressionV4")
    .Doc("NonMaxSuppressionV3, which can pad its result with zeros.")
    .With(Overlap)
    .Input("score_threshold: T_threshold")
    .With(Padded);
RUNNEL_OP("NonMaxSuppressionV5")
    .Doc(
        "NonMaxSuppressionV4. With a positive `soft_nms_sigma`, an overlap lowers a box's score "
        "instead (Bodla et al., 2017).")
    .With(Suppression)
    .Input("iou_threshold: T")
    .Input("score_threshold: T")
    .Input("soft_nms_sigma: T")
    .Output("selected_scores: T")
    .With(Padded);

// It comes after the first input.
void FloatSuppression(OpBuilder& op) {
  op.Input("scores: float")
      .Input("max_output_size: int32")
      .Output("selected_indices: int32")
      .ShapeFn(SuppressionShape);
}

RUNNEL_OP("NonMaxSuppression")
    .Doc("NonMaxSuppressionV2, with the threshold as an attribute.")
    .Input("boxes: float")
    .With(FloatSuppression)
    .Attr("iou_threshold: float = 0.5");
RUNNEL_OP("NonMaxSuppressionWithOverlaps")
    .Doc("NonMaxSuppressionV3, given the overlap of each box with each other.")
    .Input("overlaps: float")
    .With(FloatSuppression)
    .Input("overlap_threshold: float")
    .Input("score_threshold: float");

RUNNEL_OP("CombinedNonMaxSuppression")
    .Doc(
        "NonMaxSuppressionV3 for each image and class, and then each image's best, padded with "
        "zeros. `boxes` is [batch, boxes, 1 or classes, 4].")
    .Input("boxes: float")
    .Input("scores: float")
    .Input("max_output_size_per_class: int32")
    .Input("max_total_size: int32")
    .Input("iou_threshold: float")
    .Input("score_threshold: float")
    .Output("nmsed_boxes: float")
    .Output("nmsed_scores: float")
    .Output("nmsed_classes: float")
    .Output("valid_detections: int32")
    .Attr("pad_per_class: bool = false")
    .Attr("clip_boxes: bool = true")
    .ShapeFn([](ShapeContext& c) {
      Dim batch, boxes, classes, one = 1, four = 4;
      RUNNEL_RETURN_IF_ERROR(c.Match(1, {&batch, &boxes, &classes}));
      RUNNEL_RETURN_IF_ERROR(
          c.Match(0, {&batch, &boxes, c.shape(0).dim(2) == 1 ? &one : &classes, &four}));
      RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 4, 6));
      RUNNEL_ASSIGN_OR_RETURN(const int64_t per_class, SizeFromInput(c, 2));
      RUNNEL_ASSIGN_OR_RETURN(int64_t total, SizeFromInput(c, 3));
      if (c.attrs().Get<bool>("pad_per_class"))
        total = std::min(total, MultiplySizes(per_class, classes));
      return c.SetOutputs({{batch, total, 4}, {batch, total}, {batch, total}, {batch}});
    });

}  // namespace
}  // namespace runnel
