// Functions of one value, element by element, and the ops that compute their gradients.

#include <numbers>

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/gradients/ops/derived.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::gradients {
namespace {

// The gradient `g` of y = f(x), taken back to x.
using Chain = Output (*)(S s, Value x, Value y, Value g);

template <Chain Rule>
Outputs Apply(S s, Op op, Dy dy) {
  return {Rule(s, op.input(0), op.output(0), dy[0])};
}

// NOLINTBEGIN(bugprone-macro-parentheses): the body of a lambda.
#define RUNNEL_CHAIN(op, ...)                                                                \
  RUNNEL_GRADIENT(                                                                           \
      op, Apply<[]([[maybe_unused]] S s, [[maybe_unused]] Value x, [[maybe_unused]] Value y, \
                   [[maybe_unused]] Value g) { return __VA_ARGS__; }>)
// NOLINTEND(bugprone-macro-parentheses)

// The derivative of Digamma. Reflection and a recurrence take x to where the series converges.
Output Trigamma(S s, Value x) {
  const Output reflects = x < 0.5;
  Output z = ops::SelectV2(s, reflects, 1 - x, x);
  Output sum = ops::ZerosLike(s, x);
  for (int i = 0; i < 10; ++i, z = z + 1) sum = sum + 1 / (z * z);
  const Output u = 1 / (z * z);
  sum = sum + u / 2 +
        (1 + u * (1.0 / 6 - u * (1.0 / 30 - u * (1.0 / 42 - u * (1.0 / 30 - u * (5.0 / 66)))))) / z;
  const Output sine = ops::Sin(s, std::numbers::pi * ops::SelectV2(s, reflects, x, 0.5));
  return ops::SelectV2(s, reflects, ops::Square(s, std::numbers::pi / sine) - sum, sum);
}

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;

RUNNEL_CHAIN("Abs", g* ops::Sign(s, x));
RUNNEL_CHAIN("Acos", -g* ops::Rsqrt(s, 1 - x * x));
RUNNEL_CHAIN("Acosh", g / ops::Sinh(s, y));
RUNNEL_CHAIN("Asin", g* ops::Rsqrt(s, 1 - x * x));
RUNNEL_CHAIN("Asinh", g / ops::Cosh(s, y));
RUNNEL_CHAIN("Atan", g / (1 + x * x));
RUNNEL_CHAIN("Atanh", g / (1 - x * x));
RUNNEL_CHAIN("Cast", ops::Cast(s, g, x.dtype()));
RUNNEL_CHAIN("Cos", -g* ops::Sin(s, x));
RUNNEL_CHAIN("Cosh", g* ops::Sinh(s, x));
RUNNEL_CHAIN("Digamma", g* Trigamma(s, x));
RUNNEL_CHAIN("Elu", ops::EluGrad(s, g, y));
RUNNEL_CHAIN("Erf", g * kErfSlope * ops::Exp(s, -x* x));
RUNNEL_CHAIN("Erfc", g * -kErfSlope * ops::Exp(s, -x* x));
RUNNEL_CHAIN("Exp", g* Conjugate(s, y));
RUNNEL_CHAIN("Expm1", g* ops::Exp(s, x));
RUNNEL_CHAIN("Inv", ops::ReciprocalGrad(s, y, g));
RUNNEL_CHAIN("Lgamma", g* ops::Digamma(s, x));
RUNNEL_CHAIN("Log", g / x);
RUNNEL_CHAIN("Log1p", g / (1 + x));
RUNNEL_CHAIN("Neg", -g);
RUNNEL_CHAIN("Reciprocal", ops::ReciprocalGrad(s, y, g));
// The output is positive where the input is, and using it lets the input's memory go sooner.
RUNNEL_CHAIN("Relu", ops::ReluGrad(s, g, y));
RUNNEL_CHAIN("Relu6", ops::Relu6Grad(s, g, y));
RUNNEL_CHAIN("Rsqrt", ops::RsqrtGrad(s, y, g));
RUNNEL_CHAIN("Selu", ops::SeluGrad(s, g, y));
RUNNEL_CHAIN("Sigmoid", ops::SigmoidGrad(s, y, g));
RUNNEL_CHAIN("Sign", ops::ZerosLike(s, g));
RUNNEL_CHAIN("Sin", g* ops::Cos(s, x));
RUNNEL_CHAIN("Sinh", g* ops::Cosh(s, x));
RUNNEL_CHAIN("Softplus", ops::SoftplusGrad(s, g, x));
RUNNEL_CHAIN("Softsign", ops::SoftsignGrad(s, g, x));
RUNNEL_CHAIN("Sqrt", ops::SqrtGrad(s, y, g));
RUNNEL_CHAIN("Square", g*(Conjugate(s, x) * 2));
RUNNEL_CHAIN("Tan", g * (1 + y * y));
RUNNEL_CHAIN("Tanh", ops::TanhGrad(s, y, g));

RUNNEL_GRADIENT("LeakyRelu", [](S s, Op op, Dy dy) -> Outputs {
  return {CallLike(s, op, "LeakyReluGrad", {dy[0], op.input(0)})};
});

// For the ops that take y and a gradient, and give that gradient times a function of y. `Slope` is
// the derivative of that function.
template <Output (*Slope)(Value y)>
Outputs SecondOrder(S s, Op op, Dy dy) {
  return {dy[0] * op.input(1) * Slope(op.input(0)),
          CallLike(s, op, op.type(), {op.input(0), dy[0]})};
}
RUNNEL_GRADIENT("ReciprocalGrad", SecondOrder<[](Value y) { return -2 * y; }>);
RUNNEL_GRADIENT("RsqrtGrad", SecondOrder<[](Value y) { return -1.5 * y * y; }>);
RUNNEL_GRADIENT("SigmoidGrad", SecondOrder<[](Value y) { return 1 - 2 * y; }>);
RUNNEL_GRADIENT("SqrtGrad", SecondOrder<[](Value y) { return -0.5 / (y * y); }>);
RUNNEL_GRADIENT("TanhGrad", SecondOrder<[](Value y) { return -2 * y; }>);

RUNNEL_GRADIENTS({"ReluGrad", "Relu6Grad", "LeakyReluGrad"}, [](S s, Op op, Dy dy) -> Outputs {
  return {CallLike(s, op, op.type(), {dy[0], op.input(1)}), {}};
});

RUNNEL_GRADIENTS({"EluGrad", "SeluGrad"}, [](S s, Op op, Dy dy) -> Outputs {
  return {CallLike(s, op, op.type(), {dy[0], op.input(1)}),
          ops::SelectV2(s, op.input(1) < 0, dy[0] * op.input(0), 0)};
});

RUNNEL_GRADIENTS({"SoftplusGrad", "SoftsignGrad"}, ThroughLowering);

}  // namespace
}  // namespace runnel::gradients
