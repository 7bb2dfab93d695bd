// Fourier transforms, and the windows and filters that go with them. ONNX holds a complex number as
// its two parts, along a last axis.

#include <numbers>

#include "runnel/cc/lowerings/fourier.h"
#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/signal_ops.h"

namespace runnel::onnx {
namespace {

DType ComplexOf(DType real) {
  return real == DType::kDouble ? DType::kComplex128 : DType::kComplex64;
}

// A length that int32 cannot hold becomes one that no op accepts.
Output AsLength(const Scope& s, const Output& number) {
  const Output wide = CastTo(s, AsScalar(s, number), DType::kInt64);
  const Output length = CastTo(s, wide, DType::kInt32);
  return ops::SelectV2(s, CastTo(s, length, DType::kInt64) == wide, length, -1);
}

// Whether `x` has real parts alone, if the model says so.
bool IsReal(const Output& x) {
  const int64_t parts = RankOf(x) >= 2 ? x.shape().dim(-1) : 0;
  Require(parts == 1 || parts == 2 || parts == kUnknownDim,
          "its input must have a signal's axis, and then one of size 1 or 2, but has shape ",
          x.shape());
  return parts == 1;
}

Output RealParts(const Scope& s, const Output& x) {
  return ops::Squeeze(s, x, {.squeeze_dims = {-1}});
}

Output ToComplex(const Scope& s, const Output& x) {
  if (IsReal(x)) return ops::Cast(s, RealParts(s, x), ComplexOf(x.dtype()));
  // Where the model leaves the number of parts open, there may be only one.
  const Output missing = ops::Pack(s, {0, 2 - CastTo(s, SizeAt(s, x, -1), DType::kInt32)});
  const Output margins = ops::Pad(s, ops::ExpandDims(s, missing, 0), {{RankOf(x) - 1, 0}, {0, 0}});
  const Outputs parts = ops::Unpack(s, ops::Pad(s, x, margins), 2, {.axis = -1});
  return ops::Complex(s, parts[0], parts[1], {.tout = ComplexOf(x.dtype())});
}

Output ToParts(const Scope& s, const Output& z, DType real) {
  return ops::Pack(s, {ops::Real(s, z, {.tout = real}), ops::Imag(s, z, {.tout = real})},
                   {.axis = -1});
}

// Along the axis before the parts. An empty `length` leaves the signal's own.
Output Transform(const Scope& s, const Output& x, Output length, bool is_inverse,
                 bool is_one_sided) {
  const DType real = x.dtype();
  if (!is_one_sided) {
    const Output z = length.empty() ? ToComplex(s, x) : WithLastSize(s, ToComplex(s, x), length);
    return ToParts(s, is_inverse ? ops::IFFT(s, z) : ops::FFT(s, z), real);
  }
  if (length.empty()) {
    const Output size = SizeAt(s, x, -2);
    length = AsLength(s, is_inverse ? 2 * (size - 1) : size);
  }
  const Output lengths = ops::Reshape(s, length, {1});
  if (is_inverse)
    return ops::ExpandDims(s, ops::IRFFT(s, ToComplex(s, x), lengths, {.treal = real}), -1);
  Require(IsReal(x) || x.shape().dim(-1) == kUnknownDim, "a one-sided transform needs real input");
  return ToParts(s, ops::RFFT(s, RealParts(s, x), lengths, {.tcomplex = ComplexOf(real)}), real);
}

// The order that exchanges an axis with the one before the parts. The parts' own axis, or one out
// of range, gives an order that Transpose refuses.
Output ExchangeWithSignal(const Scope& s, int rank, const Output& given) {
  const Output axis = ops::SelectV2(s, given < 0, given + rank, given);
  const Output signal_axes = s.AsOutput(Iota(0, rank - 2));
  return Join(s, {ops::SelectV2(s, signal_axes == axis, rank - 2, signal_axes), axis, rank - 1});
}

Outputs Dft(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int rank = RankOf(x);
  const auto transform = [&](const Output& signals) {
    return Transform(s, signals, node.has_input(1) ? AsLength(s, node.input(1)) : Output(),
                     node.Flag("inverse"), node.Flag("onesided"));
  };
  if (node.has_input(2) && !node.constant(2)) {
    const Output axis = CastTo(s, AsScalar(s, node.input(2)), DType::kInt64);
    const Output order = ExchangeWithSignal(s, rank, axis);
    return {ops::Transpose(s, transform(ops::Transpose(s, x, order)), order)};
  }
  const Integers axes = node.has_input(2) ? node.integers(2).value_or(Integers())
                                          : Integers{node.Int("axis", node.opset() < 20 ? 1 : -2)};
  Require(axes.size() == 1 && AxisOf(axes[0], rank) < rank - 1,
          "it needs one axis, which is not the last");
  const int axis = AxisOf(axes[0], rank);
  return {MoveAxis(s, transform(MoveAxis(s, x, rank, axis, -2)), rank, -2, axis)};
}
RUNNEL_ONNX_OP("DFT", Dft, {.attributes = "axis inverse onesided", .in_float = true});

Outputs Stft(const Scope& s, const OnnxNode& node) {
  // PyTorch leaves out the axis of the parts.
  const Output& given = node.input(0);
  const Output signal = RankOf(given) == 2 ? ops::ExpandDims(s, given, -1) : given;
  Require(RankOf(signal) == 3, "its signal must have two or three axes");
  const auto scalar = [&](int input) {
    return CastTo(s, AsScalar(s, node.input(input)), DType::kInt64);
  };
  const Output samples = SizeAt(s, signal, 1);
  const Output length = node.has_input(3)   ? scalar(3)
                        : node.has_input(2) ? SizeAt(s, node.input(2), 0)
                                            : samples;
  const Output starts = ops::Range(s, 0, samples - length + 1, scalar(1));
  const Output positions = ops::ExpandDims(s, starts, 1) + ops::Range(s, 0, length, 1);
  Output frames = ops::GatherV2(s, signal, positions, 1);
  if (node.has_input(2)) frames = frames * ops::Reshape(s, node.input(2), Join(s, {length, 1}));
  // In float, a flat frame's faint bins cancel to exactly 0. Vocoders take a phase as
  // atan(imaginary / real), which would then be NaN.
  const Output spectra = Transform(s, CastTo(s, frames, DType::kDouble), Output(),
                                   /*is_inverse=*/false, node.Flag("onesided", true));
  return {CastTo(s, spectra, signal.dtype())};
}
RUNNEL_ONNX_OP("STFT", Stft, {.attributes = "onesided", .in_float = true, .untrained_inputs = {2}});

Output RealInput(const Scope& s, const OnnxNode& node, int input) {
  return CastTo(s, AsScalar(s, node.input(input)), DType::kDouble);
}

// 0, 1, ..., count - 1, as doubles.
Output Counting(const Scope& s, const Output& count) {
  return CastTo(s, ops::Range(s, 0, CastTo(s, count, DType::kInt64), 1), DType::kDouble);
}

Outputs AsOutputType(const Scope& s, const OnnxNode& node, const Output& y) {
  const ElementTraits traits = *TraitsOfElement(node.Int("output_datatype", 1));
  Require(!traits.is_emulated && (IsFloating(traits.dtype) || IsInteger(traits.dtype)),
          "it cannot give ", traits.name);
  return {CastTo(s, y, traits.dtype)};
}

// A sum of cosines that is 1 in the middle.
Outputs Window(const Scope& s, const OnnxNode& node, double first, double second) {
  const Output size = RealInput(s, node, 0);
  const Output period = node.Flag("periodic", true) ? size : size - 1;
  const Output angle = Counting(s, size) * (2 * std::numbers::pi / period);
  Output y = (1 - first - second) - first * ops::Cos(s, angle);
  if (second != 0) y = y + second * ops::Cos(s, 2 * angle);
  return AsOutputType(s, node, y);
}

constexpr std::string_view kWindow = "output_datatype periodic";

Outputs Hann(const Scope& s, const OnnxNode& node) { return Window(s, node, 0.5, 0); }
RUNNEL_ONNX_OP("HannWindow", Hann, {.attributes = kWindow});

Outputs Hamming(const Scope& s, const OnnxNode& node) { return Window(s, node, 21.0 / 46, 0); }
RUNNEL_ONNX_OP("HammingWindow", Hamming, {.attributes = kWindow});

Outputs Blackman(const Scope& s, const OnnxNode& node) { return Window(s, node, 0.5, 0.08); }
RUNNEL_ONNX_OP("BlackmanWindow", Blackman, {.attributes = kWindow});

// Each column is a triangle over three neighbouring corners. The corners are evenly spaced in mels,
// which are proportional to log(700 + hertz), and are then rounded down to bins.
Outputs MelWeightMatrix(const Scope& s, const OnnxNode& node) {
  const Output corners = RealInput(s, node, 0) + 2;
  const Output length = RealInput(s, node, 1);
  const Output low = RealInput(s, node, 3) + 700;
  const Output high = RealInput(s, node, 4) + 700;
  const Output hertz = low * ops::Pow(s, high / low, Counting(s, corners) / corners) - 700;
  const Output at = ops::Floor(s, hertz * (length + 1) / RealInput(s, node, 2));
  const Output left = at[Slice{.end = -2}];
  const Output peak = at[Slice{.begin = 1, .end = -1}];
  const Output right = at[Slice{.begin = 2}];
  const Output bin = ops::ExpandDims(s, Counting(s, length / 2 + 1), 1);
  const Output width = ops::SelectV2(s, bin < peak, peak - left, right - peak);
  const Output weights = 1 - ops::Abs(s, bin - peak) / ops::Maximum(s, width, 1);
  return AsOutputType(s, node, ops::Maximum(s, weights, 0));
}
RUNNEL_ONNX_OP("MelWeightMatrix", MelWeightMatrix,
               {.attributes = "output_datatype", .untrained_inputs = {3, 4}});

}  // namespace
}  // namespace runnel::onnx
