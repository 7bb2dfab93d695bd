// Ops on 8-bit integers that stand for real numbers: (value - zero point) * scale. Importers and
// the compiler add them, and they have no wrappers.

#include "runnel/ops/common.h"
#include "runnel/ops/window.h"

namespace runnel {
namespace {

// It comes after input 0, and all three broadcast.
void Linear(OpBuilder& op) {
  op.Input("scale: float").Input("zero_point: T").Attr("T: {uint8, int8}").ShapeFn(BroadcastInputs);
}

RUNNEL_OP("_Quantize")
    .Doc("x / scale, rounded half to even, plus the zero point. It saturates, and NaN is lowest.")
    .Input("x: float")
    .With(Linear)
    .Output("values: T")
    .Trait(OpRole::kQuantize);

RUNNEL_OP("_Dequantize")
    .Doc("(values - zero_point) * scale.")
    .Input("values: T")
    .With(Linear)
    .Output("x: float")
    .Trait(OpRole::kDequantize);

RUNNEL_OP("_QuantizeDynamically")
    .Doc("_Quantize, with the scale and the zero point that cover 0 and the range of x.")
    .Input("x: float")
    .Output("values: uint8")
    .Output("scale: float")
    .Output("zero_point: uint8")
    .Trait(OpRole::kQuantizeDynamically)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.shape(0), Shape(), Shape()}); });

RUNNEL_OP("_LookUpBytes")
    .Doc("For each value, the entry of the table that its bits number.")
    .Input("values: Tvalues")
    .Input("table: T")
    .Output("output: T")
    .Attr("Tvalues: {uint8, int8}")
    .Attr("T: {uint8, int8}")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, {256}));
      return SameAsFirstInput(c);
    });

void Factors(OpBuilder& op) {
  op.Input("a: Ta")
      .Input("b: Tb")
      .Input("a_zero_point: Ta")
      .Input("b_zero_point: Tb")
      .Output("sums: int32")
      .Attr("Ta: {uint8, int8}")
      .Attr("Tb: {uint8, int8}");
}

// a has one zero point, and b one, or one for each column of the sums.
Status SetSums(ShapeContext& c, const Shape& sums, int64_t columns) {
  RUNNEL_RETURN_IF_ERROR(c.RequireScalar(2));
  const int64_t count = c.shape(3).num_elements();
  if (c.shape(3).rank() > 1 || (count >= 0 && count != 1 && columns >= 0 && count != columns)) {
    return InvalidArgument("zero points of the shape ", c.shape(3), " do not suit ", columns,
                           " columns");
  }
  return c.SetOutputs({sums});
}

RUNNEL_OP("_IntegerMatMul")
    .Doc("BatchMatMulV2 of a and b, each less its zero point. The sums are exact, modulo 2^32.")
    .With(Factors)
    .Trait(OpRole::kIntegerMatMul)
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const Shape a, ShapeOfRankAtLeast(c, 0, 2));
      RUNNEL_ASSIGN_OR_RETURN(const Shape b, ShapeOfRankAtLeast(c, 1, 2));
      if (!Shape{a.dim(-1)}.IsCompatibleWith({b.dim(-2)}))
        return InvalidArgument("the inner sizes ", a.dim(-1), " and ", b.dim(-2), " must be equal");
      RUNNEL_ASSIGN_OR_RETURN(const Shape batch, BroadcastShapes(DropLast(a, 2), DropLast(b, 2)));
      return SetSums(c, ConcatShapes(batch, {a.dim(-2), b.dim(-1)}), b.dim(-1));
    });

void OverImages(OpBuilder& op) {
  op.Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("explicit_paddings: list(int) = []")
      .Trait(OpAlgebra{.slides_window = true});
}

RUNNEL_OP("_IntegerConv2D")
    .Doc("The same for Conv2D, with the channels last. The images are padded by their zero point.")
    .With(Factors)
    .With(OverImages)
    .Attr("dilations: list(int) = [1, 1, 1, 1]")
    .Trait(OpRole::kIntegerConvolution)
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRank(c, 0, 4));
      RUNNEL_ASSIGN_OR_RETURN(const Shape filter, ShapeOfRank(c, 1, 4));
      RUNNEL_ASSIGN_OR_RETURN(const Window window, ConvolutionWindow(c.attrs(), images, filter));
      return SetSums(c, window.output_shape(), window.out_channels);
    });

RUNNEL_OP("_IntegerMaxPool")
    .Doc("MaxPool, with the channels last, of bytes that are not widened.")
    .Input("input: T")
    .Output("output: T")
    .Attr("T: {uint8, int8}")
    .Attr("ksize: list(int)")
    .With(OverImages)
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const Shape images, ShapeOfRank(c, 0, 4));
      RUNNEL_ASSIGN_OR_RETURN(const Window window, PoolingWindow(c.attrs(), images));
      return c.SetOutputs({window.output_shape()});
    });

}  // namespace
}  // namespace runnel
