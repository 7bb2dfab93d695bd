// Complex numbers and Fourier transforms. The gradient for a + ib is that for a, plus i times that
// for b.

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/gradients/ops/derived.h"
#include "runnel/cc/lowerings/fourier.h"
#include "runnel/cc/ops/signal_ops.h"

namespace runnel::gradients {
namespace {

// For an op from a complex input to a real output.
Outputs FromParts(S s, Op op, const Input& real, const Input& imag) {
  return {ops::Complex(s, real, imag, {.tout = op.input(0).dtype()})};
}
Output RealPart(S s, Value z, Value like) { return ops::Real(s, z, {.tout = like.dtype()}); }
Output ImagPart(S s, Value z, Value like) { return ops::Imag(s, z, {.tout = like.dtype()}); }

RUNNEL_GRADIENT("Complex", [](S s, Op op, Dy dy) -> Outputs {
  return {Unbroadcast(s, RealPart(s, dy[0], op.input(0)), op.input(0)),
          Unbroadcast(s, ImagPart(s, dy[0], op.input(1)), op.input(1))};
});
RUNNEL_GRADIENT("Real", [](S s, Op op, Dy dy) { return FromParts(s, op, dy[0], 0); });
RUNNEL_GRADIENT("Imag", [](S s, Op op, Dy dy) { return FromParts(s, op, 0, dy[0]); });
RUNNEL_GRADIENT("Conj", [](S s, Op, Dy dy) -> Outputs { return {ops::Conj(s, dy[0])}; });

RUNNEL_GRADIENT("ComplexAbs", [](S s, Op op, Dy dy) {
  const Output y = op.output(0);
  return FromParts(s, op, dy[0] * ops::DivNoNan(s, RealPart(s, op.input(0), y), y),
                   dy[0] * ops::DivNoNan(s, ImagPart(s, op.input(0), y), y));
});

RUNNEL_GRADIENT("Angle", [](S s, Op op, Dy dy) {
  const Output real = RealPart(s, op.input(0), dy[0]);
  const Output imag = ImagPart(s, op.input(0), dy[0]);
  const Output scale = ops::DivNoNan(s, dy[0], real * real + imag * imag);
  return FromParts(s, op, -imag * scale, real * scale);
});

Output LastSize(S s, Value x) { return SizeAlong(s, x, -1); }

RUNNEL_GRADIENT("FFT", [](S s, Op, Dy dy) -> Outputs {
  return {ops::IFFT(s, dy[0]) * As(s, LastSize(s, dy[0]), dy[0].dtype())};
});
RUNNEL_GRADIENT("IFFT", [](S s, Op, Dy dy) -> Outputs {
  return {ops::FFT(s, dy[0]) / As(s, LastSize(s, dy[0]), dy[0].dtype())};
});

// What each term of a half spectrum weighs in the inverse. All but the first, and the last of an
// even length, stand for their conjugates too.
Output TermWeights(S s, Value half, Value length, DType real) {
  const Output term = ops::Range(s, 0, LastSize(s, half), 1);
  const Output copies = ops::SelectV2(s, ops::LogicalOr(s, term == 0, 2 * term == length), 1, 2);
  return As(s, As(s, copies, real) / As(s, length, real), half.dtype());
}

RUNNEL_GRADIENT("RFFT", [](S s, Op op, Dy dy) {
  const DType real = op.input(0).dtype();
  const Output terms = dy[0] / TermWeights(s, dy[0], op.input(1)[0], real);
  const Output dx = ops::IRFFT(s, terms, op.input(1), {.treal = real});
  return OnlyFor(op, 0, WithLastSize(s, dx, LastSize(s, op.input(0))));
});

RUNNEL_GRADIENT("IRFFT", [](S s, Op op, Dy dy) {
  const Output terms = ops::RFFT(s, dy[0], op.input(1), {.tcomplex = op.input(0).dtype()});
  const Output dx = terms * TermWeights(s, terms, op.input(1)[0], dy[0].dtype());
  return OnlyFor(op, 0, WithLastSize(s, dx, LastSize(s, op.input(0))));
});

RUNNEL_GRADIENTS({"FFT2D", "FFT3D", "IFFT2D", "IFFT3D", "RFFT2D", "RFFT3D", "IRFFT2D", "IRFFT3D"},
                 ThroughLowering);
RUNNEL_GRADIENT("AudioSpectrogram", ThroughLowering);

}  // namespace
}  // namespace runnel::gradients
