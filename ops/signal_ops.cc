// Complex numbers and Fourier transforms.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The op's input and output must be a complex type and the type of its parts, in either order.
Status RequireOnePrecision(ShapeContext& c, const char* output_attr) {
  const DType from = c.dtype(0);
  const DType to = c.attrs().Get<DType>(output_attr);
  const auto is_double = [](DType dtype) {
    return dtype == DType::kDouble || dtype == DType::kComplex128;
  };
  if (is_double(from) == is_double(to)) return OkStatus();
  return InvalidArgument("'", output_attr, "' must have the precision of ", from, ", but is ", to);
}

RUNNEL_OP("Complex")
    .Doc("real + i * imag, broadcasting. Doubles need `Tout` complex128.")
    .Input("real: T")
    .Input("imag: T")
    .Output("out: Tout")
    .Attr("T: {float, double} = DT_FLOAT")
    .Attr("Tout: {complex64, complex128} = DT_COMPLEX64")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(RequireOnePrecision(c, "Tout"));
      return BroadcastInputs(c);
    });

void ComplexT(OpBuilder& op) { op.Attr("T: {complex64, complex128} = DT_COMPLEX64"); }

RUNNEL_OP("Conj")
    .Doc("The complex conjugate.")
    .Input("input: T")
    .Output("output: T")
    .With(ComplexT)
    .ShapeFn(SameAsFirstInput);

void ToPart(OpBuilder& op) {
  op.With(ComplexT).Attr("Tout: {float, double} = DT_FLOAT").ShapeFn([](ShapeContext& c) {
    RUNNEL_RETURN_IF_ERROR(RequireOnePrecision(c, "Tout"));
    return SameAsFirstInput(c);
  });
}

void RealOfComplex(OpBuilder& op) { op.Input("input: T").Output("output: Tout").With(ToPart); }

RUNNEL_OP("Real").Doc("The real part. complex128 needs `Tout` double.").With(RealOfComplex);
RUNNEL_OP("Imag").Doc("The imaginary part, as in Real.").With(RealOfComplex);
RUNNEL_OP("Angle").Doc("The argument, from -pi to pi, as in Real.").With(RealOfComplex);
RUNNEL_OP("ComplexAbs")
    .Doc("The distance from 0, as in Real.")
    .Input("x: T")
    .Output("y: Tout")
    .With(ToPart);

template <int Axes>
void Transform(OpBuilder& op) {
  op.Input("input: Tcomplex")
      .Output("output: Tcomplex")
      .Attr("Tcomplex: {complex64, complex128} = DT_COMPLEX64")
      .ShapeFn([](ShapeContext& c) {
        c.SetOutput(0, c.shape(0));
        return c.RequireRankAtLeast(0, Axes);
      });
}

RUNNEL_OP("FFT").Doc("The discrete Fourier transform along the last dimension.").With(Transform<1>);
RUNNEL_OP("FFT2D").Doc("FFT along the last two dimensions.").With(Transform<2>);
RUNNEL_OP("FFT3D").Doc("FFT along the last three dimensions.").With(Transform<3>);
RUNNEL_OP("IFFT").Doc("The inverse of FFT.").With(Transform<1>);
RUNNEL_OP("IFFT2D").Doc("The inverse of FFT2D.").With(Transform<2>);
RUNNEL_OP("IFFT3D").Doc("The inverse of FFT3D.").With(Transform<3>);

Status RealTransformShape(ShapeContext& c, int axes) {
  const bool is_inverse = IsComplex(c.dtype(0));
  RUNNEL_RETURN_IF_ERROR(RequireOnePrecision(c, is_inverse ? "Treal" : "Tcomplex"));
  RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRankAtLeast(c, 0, axes));
  RUNNEL_ASSIGN_OR_RETURN(Shape lengths, SpeltShapeOfRank(c, 1, axes));
  if (!is_inverse && lengths.dim(-1) > 0) lengths = WithDim(lengths, -1, lengths.dim(-1) / 2 + 1);
  return c.SetOutputs({ConcatShapes(DropLast(input, axes), lengths)});
}

template <int Axes>
void WithLengths(OpBuilder& op) {
  op.Input("fft_length: int32")
      .Attr("Treal: {float, double} = DT_FLOAT")
      .Attr("Tcomplex: {complex64, complex128} = DT_COMPLEX64")
      .ShapeFn([](ShapeContext& c) { return RealTransformShape(c, Axes); });
}

template <int Axes>
void FromReal(OpBuilder& op) {
  op.Input("input: Treal").Output("output: Tcomplex").With(WithLengths<Axes>);
}

template <int Axes>
void ToReal(OpBuilder& op) {
  op.Input("input: Tcomplex").Output("output: Treal").With(WithLengths<Axes>);
}

RUNNEL_OP("RFFT")
    .Doc(
        "The first n / 2 + 1 terms of the FFT of real numbers, which are cut or padded with zeros "
        "to the n in `fft_length`. The other terms are their conjugates.")
    .With(FromReal<1>);
RUNNEL_OP("RFFT2D").Doc("RFFT, and FFT along the dimension before the last.").With(FromReal<2>);
RUNNEL_OP("RFFT3D").Doc("RFFT, and FFT along the two dimensions before it.").With(FromReal<3>);
RUNNEL_OP("IRFFT")
    .Doc("The inverse of RFFT. The input is cut or padded with zeros to n / 2 + 1 terms.")
    .With(ToReal<1>);
RUNNEL_OP("IRFFT2D").Doc("The inverse of RFFT2D.").With(ToReal<2>);
RUNNEL_OP("IRFFT3D").Doc("The inverse of RFFT3D.").With(ToReal<3>);

}  // namespace
}  // namespace runnel
