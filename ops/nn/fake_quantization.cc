// Floats rounded as if they were quantized, for quantization-aware training.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// Where `min` and `max` come from.
enum class Bounds { kAttrs, kScalars, kPerChannel };

// Any inputs and outputs for the bounds come last.
template <Bounds Kind>
Status FakeQuantShape(ShapeContext& c) {
  const Attrs& attrs = c.attrs();
  if (attrs.Get<int64_t>("num_bits") > 16) return InvalidArgument("num_bits must be at most 16");
  if (Kind == Bounds::kAttrs && !(attrs.Get<float>("min") < attrs.Get<float>("max")))
    return InvalidArgument("min must be below max");
  const int first_bound = c.num_inputs() - (Kind == Bounds::kAttrs ? 0 : 2);
  RUNNEL_ASSIGN_OR_RETURN(const Shape values, CommonShape(c, 0, first_bound));
  if (Kind == Bounds::kPerChannel && values.rank() == 0)
    return InvalidArgument("a scalar has no channels");
  Shape bound = Kind == Bounds::kPerChannel ? Shape{values.dim(-1)} : Shape();
  for (int i = first_bound; i < c.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(c.Merge(i, bound));
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, i == 0 ? values : bound);
  return OkStatus();
}

template <Bounds Kind>
void Bounded(OpBuilder& op) {
  op.Input("inputs: float");
  if (Kind == Bounds::kAttrs) {
    op.Attr("min: float = -6").Attr("max: float = 6");
  } else {
    op.Input("min: float").Input("max: float");
  }
  op.Attr("num_bits: int >= 2 = 8")
      .Attr("narrow_range: bool = false")
      .ShapeFn(FakeQuantShape<Kind>);
}

template <Bounds Kind>
void GradientWithBounds(OpBuilder& op) {
  op.Input("gradients: float")
      .With(Bounded<Kind>)
      .Output("backprops_wrt_input: float")
      .Output("backprop_wrt_min: float")
      .Output("backprop_wrt_max: float");
}

RUNNEL_OP("FakeQuantWithMinMaxArgs")
    .Doc(
        "Rounds to the nearest of 2^num_bits levels from `min` to `max`, or one fewer if "
        "`narrow_range`. The levels are shifted so that 0 is one of them.")
    .With(Bounded<Bounds::kAttrs>)
    .Output("outputs: float");
RUNNEL_OP("FakeQuantWithMinMaxVars")
    .Doc("FakeQuantWithMinMaxArgs, with the bounds as inputs. If both are 0, so is the result.")
    .With(Bounded<Bounds::kScalars>)
    .Output("outputs: float");
RUNNEL_OP("FakeQuantWithMinMaxVarsPerChannel")
    .Doc("FakeQuantWithMinMaxVars, with bounds for each position in the last dimension.")
    .With(Bounded<Bounds::kPerChannel>)
    .Output("outputs: float");

RUNNEL_OP("FakeQuantWithMinMaxArgsGradient")
    .Doc("The straight-through gradient: `gradients` where the input is within the levels, else 0.")
    .Input("gradients: float")
    .With(Bounded<Bounds::kAttrs>)
    .Output("backprops: float");
RUNNEL_OP("FakeQuantWithMinMaxVarsGradient")
    .Doc("FakeQuantWithMinMaxArgsGradient. Each bound gets the gradients of the inputs beyond it.")
    .With(GradientWithBounds<Bounds::kScalars>);
RUNNEL_OP("FakeQuantWithMinMaxVarsPerChannelGradient")
    .Doc("The gradient of FakeQuantWithMinMaxVarsPerChannel.")
    .With(GradientWithBounds<Bounds::kPerChannel>);

}  // namespace
}  // namespace runnel
