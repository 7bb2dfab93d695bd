// Optimizers' updates. Each changes its variables in one pass, atomically.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The variables and the gradient have one shape, and the other inputs are scalars.
template <int GradientInput>
Status UpdateShape(ShapeContext& c) {
  Shape gradient = c.shape(GradientInput);
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.dtype(i) == DType::kResource) {
      RUNNEL_ASSIGN_OR_RETURN(gradient, VariableShapeOf(c, i, c.dtype(GradientInput), "update"));
      RUNNEL_RETURN_IF_ERROR(c.Merge(GradientInput, gradient));
    } else if (i != GradientInput) {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(i));
    }
  }
  return OkStatus();
}

RUNNEL_OP("ResourceApplyGradientDescent")
    .Doc("var -= alpha * delta.")
    .Input("var: resource")
    .Input("alpha: T")
    .Input("delta: T")
    .With(FloatingT)
    .Writes("var")
    .ShapeFn(UpdateShape<2>);

RUNNEL_OP("ResourceApplyMomentum")
    .Doc(
        "accum = momentum * accum + grad, and then var -= lr * accum. With `use_nesterov`, "
        "var -= lr * (grad + momentum * accum).")
    .Input("var: resource")
    .Input("accum: resource")
    .Input("lr: T")
    .Input("grad: T")
    .Input("momentum: T")
    .With(FloatingT)
    .Attr("use_nesterov: bool = false")
    .Writes("var")
    .Writes("accum")
    .ShapeFn(UpdateShape<3>);

RUNNEL_OP("ResourceApplyAdam")
    .Doc(
        "m and v move towards grad and its square by 1 - beta1 and 1 - beta2. Then var -= lr * "
        "sqrt(1 - beta2_power) / (1 - beta1_power) * m / (sqrt(v) + epsilon).")
    .Input("var: resource")
    .Input("m: resource")
    .Input("v: resource")
    .Input("beta1_power: T")
    .Input("beta2_power: T")
    .Input("lr: T")
    .Input("beta1: T")
    .Input("beta2: T")
    .Input("epsilon: T")
    .Input("grad: T")
    .With(FloatingT)
    .Writes("var")
    .Writes("m")
    .Writes("v")
    .ShapeFn(UpdateShape<9>);

}  // namespace
}  // namespace runnel
