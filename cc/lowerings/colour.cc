// Adjustments of images' colours.

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/image_ops.h"
#include "runnel/cc/ops/math_ops.h"

namespace runnel {
namespace {

Output Amount(const Scope& s, const Operation& op) {
  return ops::Cast(s, ops::EnsureShape(s, op.input(1), Shape()), op.input(0).dtype());
}

Outputs HueSaturationValue(const Scope& s, const Output& rgb) {
  return ops::Split(s, -1, ops::RGBToHSV(s, rgb), 3);
}

RUNNEL_LOWERING("AdjustContrastv2", [](const Scope& s, const Operation& op) -> Outputs {
  const Output mean = ops::Mean(s, op.input(0), {-3, -2}, {.keep_dims = true});
  return {(op.input(0) - mean) * Amount(s, op) + mean};
});

// The grey in a pixel is taken out meanwhile, since HSV gives a negative pixel no saturation.
RUNNEL_LOWERING("AdjustHue", [](const Scope& s, const Operation& op) -> Outputs {
  const Output grey = ops::Min(s, op.input(0), -1, {.keep_dims = true});
  Outputs hsv = HueSaturationValue(s, op.input(0) - grey);
  hsv[0] = ops::FloorMod(s, hsv[0] + Amount(s, op), 1);
  return {ops::HSVToRGB(s, ops::ConcatV2(s, hsv, -1)) + grey};
});

// Each channel lies below the value in proportion to the saturation.
RUNNEL_LOWERING("AdjustSaturation", [](const Scope& s, const Operation& op) -> Outputs {
  const Outputs hsv = HueSaturationValue(s, op.input(0));
  const Output wanted = ops::ClipByValue(s, hsv[1] * Amount(s, op), 0, 1);
  return {hsv[2] - (hsv[2] - op.input(0)) * ops::DivNoNan(s, wanted, hsv[1])};
});

}  // namespace
}  // namespace runnel
