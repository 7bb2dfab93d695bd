// Complex numbers, Fourier transforms, and the features of speech that are made of them.

#include <bit>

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

RUNNEL_OP("AudioSpectrogram")
    .Doc(
        "From [samples, channels] to [channels, frames, bins]: the magnitudes of each frame's "
        "RFFT, "
        "under a Hann window and padded to a power of 2.")
    .Input("input: float")
    .Output("spectrogram: float")
    .Attr("window_size: int >= 2")
    .Attr("stride: int >= 1")
    .Attr("magnitude_squared: bool = false")
    .ShapeFn([](ShapeContext& c) {
      const int64_t size = c.attrs().Get<int64_t>("window_size");
      if (size > 1 << 24) return InvalidArgument("window_size must be at most 2^24, not ", size);
      Dim samples, channels;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&samples, &channels}));
      int64_t frames = samples.known() ? 0 : kUnknownDim;
      if (samples >= size) frames = (samples - size) / c.attrs().Get<int64_t>("stride") + 1;
      const int64_t bins = std::bit_ceil(static_cast<uint32_t>(size)) / 2 + 1;
      return c.SetOutputs({{channels, frames, bins}});
    });

RUNNEL_OP("Mfcc")
    .Doc(
        "The mel-frequency cepstral coefficients of each frame of an AudioSpectrogram, whose "
        "magnitudes must be squared.")
    .Input("spectrogram: float")
    .Input("sample_rate: int32")
    .Output("output: float")
    .Attr("upper_frequency_limit: float = 4000")
    .Attr("lower_frequency_limit: float = 20")
    .Attr("filterbank_channel_count: int >= 1 = 40")
    .Attr("dct_coefficient_count: int >= 1 = 13")
    .ShapeFn([](ShapeContext& c) {
      const Attrs& attrs = c.attrs();
      const float low = attrs.Get<float>("lower_frequency_limit");
      if (!(low >= 0 && low < attrs.Get<float>("upper_frequency_limit")))
        return InvalidArgument("the frequency limits must be in order, and not negative");
      const int64_t filters = attrs.Get<int64_t>("filterbank_channel_count");
      const int64_t count = attrs.Get<int64_t>("dct_coefficient_count");
      if (filters < count || filters > 1024)
        return InvalidArgument("filterbank_channel_count must be from ", count, " to 1024");
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRank(c, 0, 3));
      if (input.dim(2) == 0 || input.dim(2) == 1) return InvalidArgument("a frame needs two bins");
      c.SetOutput(0, WithDim(input, 2, count));
      return c.RequireScalar(1);
    });

}  // namespace
}  // namespace runnel
