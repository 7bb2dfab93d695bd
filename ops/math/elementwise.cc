// Arithmetic, comparisons and casts, element by element.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

void NumberOrComplexT(OpBuilder& op) {
  op.Attr("T: {numbertype, complex64, complex128}").Trait(OpTrait::kWidened);
}
void FloatingOrComplexT(OpBuilder& op) {
  op.Attr("T: {half, bfloat16, float, double, complex64, complex128}").Trait(OpTrait::kWidened);
}

void Unary(OpBuilder& op) { op.Input("x: T").Output("y: T").ShapeFn(SameAsFirstInput); }
void OfNumber(OpBuilder& op) { op.With(Unary).With(NumberT); }
void OfFloat(OpBuilder& op) { op.With(Unary).With(FloatingT); }
void FloatTest(OpBuilder& op) {
  op.Input("x: T").Output("y: bool").With(FloatingT).ShapeFn(SameAsFirstInput);
}

RUNNEL_OP("Neg")
    .Doc("-x.")
    .With(Unary)
    .With(NumberOrComplexT)
    .Trait(OpAlgebra{.is_involution = true});
RUNNEL_OP("Abs").Doc("The absolute value of `x`.").With(OfNumber);
RUNNEL_OP("Sign").Doc("-1, 0 or 1, as `x` is negative, zero or positive.").With(OfNumber);
RUNNEL_OP("Square").Doc("x * x.").With(Unary).With(NumberOrComplexT);
RUNNEL_OP("Round").Doc("The nearest whole number. Ties go to the even one.").With(OfNumber);
RUNNEL_OP("Rint").Doc("The same as Round.").With(OfFloat);
RUNNEL_OP("Floor").Doc("The largest whole number that is not above `x`.").With(OfFloat);
RUNNEL_OP("Ceil").Doc("The smallest whole number that is not below `x`.").With(OfFloat);
RUNNEL_OP("Reciprocal").Doc("1 / x.").With(OfFloat);
RUNNEL_OP("Inv").Doc("The same as Reciprocal.").With(OfFloat);
RUNNEL_OP("Sqrt").Doc("The square root of `x`.").With(OfFloat);
RUNNEL_OP("Rsqrt").Doc("1 / sqrt(x).").With(OfFloat);
RUNNEL_OP("Exp").Doc("e to the power `x`.").With(Unary).With(FloatingOrComplexT);
RUNNEL_OP("Expm1").Doc("exp(x) - 1, precise near 0.").With(OfFloat);
RUNNEL_OP("Log").Doc("The natural logarithm of `x`.").With(OfFloat);
RUNNEL_OP("Log1p").Doc("log(1 + x), precise near 0.").With(OfFloat);
RUNNEL_OP("Sigmoid").Doc("1 / (1 + exp(-x)).").With(OfFloat);
RUNNEL_OP("Sin").Doc("The sine of `x`.").With(OfFloat);
RUNNEL_OP("Cos").Doc("The cosine of `x`.").With(OfFloat);
RUNNEL_OP("Tan").Doc("The tangent of `x`.").With(OfFloat);
RUNNEL_OP("Asin").Doc("The inverse sine of `x`.").With(OfFloat);
RUNNEL_OP("Acos").Doc("The inverse cosine of `x`.").With(OfFloat);
RUNNEL_OP("Atan").Doc("The inverse tangent of `x`.").With(OfFloat);
RUNNEL_OP("Sinh").Doc("The hyperbolic sine of `x`.").With(OfFloat);
RUNNEL_OP("Cosh").Doc("The hyperbolic cosine of `x`.").With(OfFloat);
RUNNEL_OP("Tanh").Doc("The hyperbolic tangent of `x`.").With(OfFloat);
RUNNEL_OP("Asinh").Doc("The inverse hyperbolic sine of `x`.").With(OfFloat);
RUNNEL_OP("Acosh").Doc("The inverse hyperbolic cosine of `x`.").With(OfFloat);
RUNNEL_OP("Atanh").Doc("The inverse hyperbolic tangent of `x`.").With(OfFloat);
RUNNEL_OP("Erf").Doc("The error function of `x`.").With(OfFloat);
RUNNEL_OP("Erfc").Doc("1 - erf(x), precise for large `x`.").With(OfFloat);
RUNNEL_OP("Lgamma")
    .Doc("The logarithm of the absolute value of the gamma function of `x`.")
    .With(OfFloat);
RUNNEL_OP("Digamma").Doc("The derivative of Lgamma.").With(OfFloat);
RUNNEL_OP("IsNan").Doc("Whether `x` is NaN.").With(FloatTest);
RUNNEL_OP("IsInf").Doc("Whether `x` is an infinity.").With(FloatTest);
RUNNEL_OP("IsFinite").Doc("Whether `x` is neither NaN nor an infinity.").With(FloatTest);
RUNNEL_OP("Invert").Doc("`x` with every bit flipped.").With(Unary).With(IntegerT);
RUNNEL_OP("LogicalNot")
    .Doc("!x.")
    .Input("x: bool")
    .Output("y: bool")
    .Trait(OpAlgebra{.is_involution = true})
    .ShapeFn(SameAsFirstInput);

void GradientFromOutput(OpBuilder& op) {
  op.Input("y: T").Input("dy: T").Output("z: T").With(FloatingT).ShapeFn(SameAsAllInputs);
}

RUNNEL_OP("TanhGrad").Doc("The gradient of Tanh, given its output `y`.").With(GradientFromOutput);
RUNNEL_OP("SigmoidGrad")
    .Doc("The gradient of Sigmoid, given its output `y`.")
    .With(GradientFromOutput);
RUNNEL_OP("SqrtGrad").Doc("The gradient of Sqrt, given its output `y`.").With(GradientFromOutput);
RUNNEL_OP("RsqrtGrad").Doc("The gradient of Rsqrt, given its output `y`.").With(GradientFromOutput);
RUNNEL_OP("ReciprocalGrad")
    .Doc("The gradient of Reciprocal, given its output `y`.")
    .With(GradientFromOutput);

void Binary(OpBuilder& op) {
  op.Input("x: T").Input("y: T").Output("z: T").ShapeFn(BroadcastInputs);
}
void OfNumbers(OpBuilder& op) { op.With(Binary).With(NumberT); }
void OfFloats(OpBuilder& op) { op.With(Binary).With(FloatingT); }
void OfIntegers(OpBuilder& op) { op.With(Binary).With(IntegerT); }

RUNNEL_OP("AddV2")
    .Doc("x + y, broadcasting.")
    .With(Binary)
    .With(NumberOrComplexT)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kAdd, .neutral_operand = 0});
RUNNEL_OP("Add")
    .Doc("AddV2, which also joins strings.")
    .With(Binary)
    .Attr("T: {numbertype, complex64, complex128, string}")
    .Trait(OpTrait::kWidened)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kAdd});
RUNNEL_OP("Sub")
    .Doc("x - y, broadcasting.")
    .With(Binary)
    .With(NumberOrComplexT)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kSubtract, .neutral_operand = 0});
RUNNEL_OP("Mul")
    .Doc("x * y, broadcasting.")
    .With(Binary)
    .With(NumberOrComplexT)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kMultiply, .neutral_operand = 1});
RUNNEL_OP("RealDiv")
    .Doc("x / y, broadcasting.")
    .With(Binary)
    .With(FloatingOrComplexT)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kDivide, .neutral_operand = 1});
RUNNEL_OP("Div")
    .Doc("x / y, broadcasting. Integers round towards zero, and cannot be divided by 0.")
    .With(OfNumbers);
RUNNEL_OP("TruncateDiv").Doc("x / y rounded towards zero, broadcasting.").With(OfNumbers);
RUNNEL_OP("FloorDiv").Doc("x / y rounded down, broadcasting.").With(OfNumbers);
RUNNEL_OP("TruncateMod")
    .Doc("The remainder of TruncateDiv, which has the sign of `x`.")
    .With(OfNumbers);
RUNNEL_OP("Mod").Doc("The same as TruncateMod.").With(OfNumbers);
RUNNEL_OP("FloorMod").Doc("The remainder of FloorDiv, which has the sign of `y`.").With(OfNumbers);
RUNNEL_OP("Pow")
    .Doc("x to the power y, broadcasting. An integer's exponent must not be negative.")
    .With(OfNumbers);
RUNNEL_OP("Maximum")
    .Doc("The larger of x and y, broadcasting. NaN wins.")
    .With(OfNumbers)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kMaximum});
RUNNEL_OP("Minimum")
    .Doc("The smaller of x and y, broadcasting. NaN wins.")
    .With(OfNumbers)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kMinimum});
RUNNEL_OP("SquaredDifference").Doc("(x - y)^2, broadcasting.").With(OfNumbers);
RUNNEL_OP("DivNoNan").Doc("x / y, but 0 where y is 0, broadcasting.").With(OfFloats);
RUNNEL_OP("MulNoNan").Doc("x * y, but 0 where y is 0, broadcasting.").With(OfFloats);
RUNNEL_OP("Xdivy").Doc("x / y, but 0 where x is 0, broadcasting.").With(OfFloats);
RUNNEL_OP("Xlogy").Doc("x * log(y), but 0 where x is 0, broadcasting.").With(OfFloats);
RUNNEL_OP("Xlog1py").Doc("x * log(1 + y), but 0 where x is 0, broadcasting.").With(OfFloats);
RUNNEL_OP("BitwiseAnd").Doc("x & y, broadcasting.").With(OfIntegers);
RUNNEL_OP("BitwiseOr").Doc("x | y, broadcasting.").With(OfIntegers);
RUNNEL_OP("BitwiseXor").Doc("x ^ y, broadcasting.").With(OfIntegers);

// How far a shift can go depends on the type, so these are not widened.
void Shift(OpBuilder& op) {
  op.With(Binary).Attr("T: {int8, int16, int32, int64, uint8, uint16, uint32, uint64}");
}

RUNNEL_OP("LeftShift")
    .Doc("x << y, broadcasting. y is clamped to the bits of the type.")
    .With(Shift);
RUNNEL_OP("RightShift")
    .Doc("x >> y, broadcasting. y is clamped to the bits of the type.")
    .With(Shift);

RUNNEL_OP("Atan2")
    .Doc("The angle of the point (x, y), broadcasting.")
    .Input("y: T")
    .Input("x: T")
    .Output("z: T")
    .With(FloatingT)
    .ShapeFn(BroadcastInputs);

void Comparison(OpBuilder& op) {
  op.Input("x: T").Input("y: T").Output("z: bool").ShapeFn(BroadcastInputs);
}

RUNNEL_OP("Less").Doc("x < y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("LessEqual").Doc("x <= y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("Greater").Doc("x > y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("GreaterEqual").Doc("x >= y, broadcasting.").With(Comparison).With(NumberT);
RUNNEL_OP("ApproximateEqual")
    .Doc("abs(x - y) <= tolerance, broadcasting.")
    .With(Comparison)
    .With(FloatingT)
    .Attr("tolerance: float = 1e-5");

Status EqualityShape(ShapeContext& c) {
  if (c.attrs().Get<bool>("incompatible_shape_error")) return BroadcastInputs(c);
  if (!BroadcastShapes(c.shape(0), c.shape(1)).ok()) return c.SetOutputs({{}});
  const bool is_certain = c.shape(0).rank() == 0 || c.shape(1).rank() == 0 ||
                          (c.shape(0).is_fully_defined() && c.shape(1).is_fully_defined());
  return is_certain ? BroadcastInputs(c) : OkStatus();
}

void Equality(OpBuilder& op) {
  op.With(Comparison)
      .Attr("T: {numbertype, bool, string}")
      .Attr("incompatible_shape_error: bool = true")
      .Trait(OpTrait::kWidened)
      .Trait(OpRole::kEquality)
      .ShapeFn(EqualityShape);
}

RUNNEL_OP("Equal")
    .Doc(
        "x == y, broadcasting. Without `incompatible_shape_error`, shapes that do not broadcast "
        "give one false.")
    .With(Equality);
RUNNEL_OP("NotEqual").Doc("The opposite of Equal.").With(Equality);

void Logical(OpBuilder& op) {
  op.Input("x: bool").Input("y: bool").Output("z: bool").ShapeFn(BroadcastInputs);
}

RUNNEL_OP("LogicalAnd").Doc("x && y, broadcasting.").With(Logical);
RUNNEL_OP("LogicalOr").Doc("x || y, broadcasting.").With(Logical);

void Choice(OpBuilder& op) {
  op.Input("condition: bool").Input("t: T").Input("e: T").Output("output: T").Attr("T: type");
}

RUNNEL_OP("SelectV2")
    .Doc("`t` where `condition` holds and `e` elsewhere, broadcasting.")
    .With(Choice)
    .Trait(OpRole::kSelect)
    .ShapeFn(BroadcastInputs);

RUNNEL_OP("Select")
    .Doc(
        "`t` where `condition` holds and `e` elsewhere. The condition is a scalar, a vector that "
        "chooses rows, or has the shape of the other two.")
    .With(Choice)
    .Trait(OpRole::kSelectRows)
    .ShapeFn([](ShapeContext& c) {
      const int rank = c.shape(0).rank();
      RUNNEL_ASSIGN_OR_RETURN(Shape shape, CommonShape(c, rank > 1 ? 0 : 1, 3));
      if (rank == 1 && shape.has_rank()) {
        RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(1, 1));
        RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(2, 1));
        Dim rows = shape.dim(0);
        RUNNEL_RETURN_IF_ERROR(c.Match(0, {&rows}));
        shape = WithDim(shape, 0, rows);
      }
      return c.SetOutputs({shape});
    });

RUNNEL_OP("ClipByValue")
    .Doc("`t`, kept between two bounds, each a scalar or of its shape.")
    .Input("t: T")
    .Input("clip_value_min: T")
    .Input("clip_value_max: T")
    .Output("output: T")
    .With(NumberT)
    .ShapeFn([](ShapeContext& c) {
      Shape shape = c.shape(0);
      for (const int bound : {1, 2}) {
        if (c.shape(bound).rank() > 0) RUNNEL_RETURN_IF_ERROR(c.Merge(bound, shape));
      }
      return c.SetOutputs({shape});
    });

RUNNEL_OP("Cast")
    .Doc(
        "Converts each element. To an integer, a floating-point number is truncated and clamped, "
        "and NaN gives 0. With `Truncate`, one that loses precision is cut off, not rounded. "
        "A complex number gives its real part.")
    .Input("x: SrcT")
    .Output("y: DstT")
    .Attr("SrcT: type")
    .Attr("DstT: type")
    .Attr("Truncate: bool = false")
    .Trait(OpRole::kCast)
    .Trait(OpAlgebra{.preserved_input = 0})
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, c.shape(0));
      SetPartialValue(c, PartialValue(c, 0));
      return OkStatus();
    });

RUNNEL_OP("AddN")
    .Doc("The sum of tensors of one shape, or of lists of such.")
    .Input("inputs: N * T")
    .Output("sum: T")
    .Attr("N: int >= 1")
    .Attr("T: {numbertype, complex64, complex128, variant}")
    .Trait(OpTrait::kWidened)
    .Trait(OpRole::kAddN)
    .Trait(OpAlgebra{.scalar_op = ScalarOp::kAdd})
    .ShapeFn(SameAsAllInputs);

RUNNEL_OP("Bucketize")
    .Doc("For each element, how many of the sorted `boundaries` are not above it.")
    .Input("input: T")
    .Output("output: int32")
    .With(NumberT)
    .Attr("boundaries: list(float)")
    .ShapeFn([](ShapeContext& c) {
      if (std::ranges::is_sorted(c.attrs().Get<std::vector<float>>("boundaries")))
        return SameAsFirstInput(c);
      return InvalidArgument("the boundaries must be sorted");
    });

}  // namespace
}  // namespace runnel
