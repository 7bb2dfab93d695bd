// Resizing, warping and colours.

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/gradients/ops/derived.h"
#include "runnel/cc/ops/image_ops.h"

namespace runnel::gradients {
namespace {

Output Sides(S s, Value images) { return ops::Shape(s, images)[Slice{1, 3}]; }

RUNNEL_GRADIENTS({"ResizeBilinear", "ResizeBicubic"}, [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0, CallLike(s, op, absl::StrCat(op.type(), "Grad"), {dy[0], op.input(0)}));
});

RUNNEL_GRADIENT("ResizeNearestNeighbor", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0,
                 CallLike(s, op, "ResizeNearestNeighborGrad", {dy[0], Sides(s, op.input(0))}));
});

RUNNEL_GRADIENTS({"ResizeBilinearGrad", "ResizeBicubicGrad", "ResizeNearestNeighborGrad"},
                 [](S s, Op op, Dy dy) {
                   return OnlyFor(op, 0,
                                  CallLike(s, op, absl::StripSuffix(op.type(), "Grad"),
                                           {dy[0], Sides(s, op.input(0))}));
                 });

// As in TensorFlow, these two take where the pixels go as given.
RUNNEL_GRADIENT("ScaleAndTranslate", [](S s, Op op, Dy dy) {
  return OnlyFor(
      op, 0,
      CallLike(s, op, "ScaleAndTranslateGrad", {dy[0], op.input(0), op.input(2), op.input(3)}));
});

RUNNEL_GRADIENT("ImageProjectiveTransformV3", [](S s, Op op, Dy dy) {
  return OnlyFor(op, 0,
                 CallLike(s, op, "RunnelImageProjectiveTransformGrad",
                          {As(s, dy[0], DType::kFloat), op.input(0), op.input(1)}));
});

RUNNEL_GRADIENT("CropAndResize", [](S s, Op op, Dy dy) {
  const std::string& method = op.attrs().Get<std::string>("method");
  const Output images = op.input(0), boxes = op.input(1), owners = op.input(2);
  Outputs dx(4);
  if (IsWanted(0))
    dx[0] = ops::CropAndResizeGradImage(s, dy[0], boxes, owners, ops::Shape(s, images),
                                        images.dtype(), {.method = method});
  if (IsWanted(1))
    dx[1] = ops::CropAndResizeGradBoxes(s, dy[0], images, boxes, owners, {.method = method});
  return dx;
});

// Each is the other's transpose, but for the constant that is extrapolated.
RUNNEL_GRADIENTS({"RunnelResize", "RunnelResizeGrad"}, [](S s, Op op, Dy dy) {
  Attrs attrs = op.attrs();
  attrs.Set("extrapolation_value", 0.0F);
  const Output sizes = internal::GradientShape(s, op.input(0));
  const Operation other = s.Call(op.type() == "RunnelResize" ? "RunnelResizeGrad" : "RunnelResize",
                                 {dy[0], sizes, op.input(2), op.input(3)}, attrs);
  return OnlyFor(op, 0, other.output(0));
});

RUNNEL_GRADIENT("RunnelSamplePoints", [](S s, Op op, Dy dy) -> Outputs {
  const Operation both =
      s.Call("RunnelSamplePointsGrad", {op.input(0), op.input(1), dy[0]}, op.attrs());
  return {both.output(0), both.output(1)};
});

// It takes the boxes as given.
RUNNEL_GRADIENT("RunnelPoolRegions", [](S s, Op op, Dy dy) {
  return OnlyFor(
      op, 0,
      CallLike(s, op, "RunnelPoolRegionsGrad", {op.input(0), op.input(1), op.input(2), dy[0]}));
});

// Up to the whole turn that is added to a negative hue.
Outputs Hsv(S s, Op op) {
  const Outputs rgb = ops::Unpack(s, op.input(0), 3, {.axis = -1});
  const Output &red = rgb[0], &green = rgb[1], &blue = rgb[2];
  const Output value = ops::Max(s, op.input(0), -1);
  const Output range = value - ops::Min(s, op.input(0), -1);
  const Output lead = ops::SelectV2(s, red == value, green - blue,
                                    ops::SelectV2(s, green == value, blue - red, red - green));
  return {ops::Pack(s, {ops::DivNoNan(s, lead, range * 6), ops::DivNoNan(s, range, value), value},
                    {.axis = -1})};
}
RUNNEL_GRADIENT("RGBToHSV", [](S s, Op op, Dy dy) { return ThroughFormula(s, op, dy, Hsv); });
RUNNEL_GRADIENTS({"AdjustContrastv2", "AdjustSaturation"}, ThroughLowering);

}  // namespace
}  // namespace runnel::gradients
