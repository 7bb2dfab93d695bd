// Activation functions, and their gradients.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void Activation(OpBuilder& op) {
  op.Input("features: T").Output("activations: T").ShapeFn(SameAsFirstInput);
}

void FromFeatures(OpBuilder& op) {
  op.Input("gradients: T").Input("features: T").Output("backprops: T").ShapeFn(SameAsAllInputs);
}

void FromOutputs(OpBuilder& op) {
  op.Input("gradients: T")
      .Input("outputs: T")
      .Output("backprops: T")
      .With(FloatingT)
      .ShapeFn(SameAsAllInputs);
}

void Leak(OpBuilder& op) {
  op.Attr("alpha: float = 0.2")
      .Attr("T: {half, bfloat16, float, double} = DT_FLOAT")
      .Trait(OpTrait::kWidened);
}

RUNNEL_OP("Relu")
    .Doc("max(features, 0).")
    .With(Activation)
    .With(NumberT)
    .Trait(OpAlgebra{.clamp_low = 0.0F});
RUNNEL_OP("Relu6")
    .Doc("min(max(features, 0), 6).")
    .With(Activation)
    .With(NumberT)
    .Trait(OpAlgebra{.clamp_low = 0.0F, .clamp_high = 6.0F});
RUNNEL_OP("LeakyRelu")
    .Doc("`features` where positive, and alpha * features elsewhere.")
    .With(Activation)
    .With(Leak);
RUNNEL_OP("Elu")
    .Doc("`features` where positive, and exp(features) - 1 elsewhere.")
    .With(Activation)
    .With(FloatingT);
RUNNEL_OP("Selu")
    .Doc("Elu, scaled so that it keeps a mean of 0 and a variance of 1.")
    .With(Activation)
    .With(FloatingT);
RUNNEL_OP("Softplus").Doc("log(1 + exp(features)).").With(Activation).With(FloatingT);
RUNNEL_OP("Softsign").Doc("features / (1 + abs(features)).").With(Activation).With(FloatingT);

RUNNEL_OP("ReluGrad")
    .Doc("`gradients` where `features` is positive, and 0 elsewhere.")
    .With(FromFeatures)
    .With(NumberT);
RUNNEL_OP("Relu6Grad")
    .Doc("`gradients` where `features` is between 0 and 6, and 0 elsewhere.")
    .With(FromFeatures)
    .With(NumberT);
RUNNEL_OP("LeakyReluGrad").Doc("The gradient of LeakyRelu.").With(FromFeatures).With(Leak);
RUNNEL_OP("SoftplusGrad").Doc("The gradient of Softplus.").With(FromFeatures).With(FloatingT);
RUNNEL_OP("SoftsignGrad").Doc("The gradient of Softsign.").With(FromFeatures).With(FloatingT);
RUNNEL_OP("EluGrad").Doc("The gradient of Elu, given its outputs.").With(FromOutputs);
RUNNEL_OP("SeluGrad").Doc("The gradient of Selu, given its outputs.").With(FromOutputs);

void OfLogits(OpBuilder& op) {
  op.Input("logits: T").With(FloatingT).ShapeFn([](ShapeContext& c) {
    c.SetOutput(0, c.shape(0));
    return c.RequireRankAtLeast(0, 1);
  });
}

RUNNEL_OP("Softmax")
    .Doc("exp(logits), scaled to sum to 1 along the last dimension.")
    .With(OfLogits)
    .Output("softmax: T")
    .Trait(OpRole::kSoftmax);
RUNNEL_OP("LogSoftmax").Doc("The logarithm of Softmax.").With(OfLogits).Output("logsoftmax: T");

}  // namespace
}  // namespace runnel
