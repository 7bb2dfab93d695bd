// Fourier transforms in several dimensions, as one along each of them.

#include "runnel/cc/lowerings/fourier.h"

#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/signal_ops.h"

namespace runnel {
namespace {

// The axes of `x`, counted from its end: ..., -2, -1.
Output AxesFromEnd(const Scope& s, const Output& x) {
  return ops::Range(s, ops::Neg(s, ops::Rank(s, x)), 0, 1);
}

}  // namespace

Output WithLastSize(const Scope& s, const Output& x, const Output& length) {
  const Output shape = ops::Shape(s, x);
  const Output wanted = ops::SelectV2(s, ops::Equal(s, AxesFromEnd(s, x), -1), length, shape);
  // A negative length is left for Pad to refuse, since Slice reads -1 as all.
  const Output kept = ops::Minimum(s, shape, ops::Maximum(s, wanted, 0));
  const Output origin = ops::ZerosLike(s, shape);
  return ops::Pad(s, ops::Slice(s, x, origin, kept),
                  ops::Pack(s, {origin, ops::Sub(s, wanted, kept)}, {.axis = 1}));
}

namespace {

// Applies FFT or IFFT along the `axes - 1` dimensions before the last, each of which first gets its
// size in `lengths`, unless that is empty.
Output BeforeLast(const Scope& s, std::string_view transform, Output x, int axes,
                  const Output& lengths = {}) {
  const Output all = AxesFromEnd(s, x);
  for (int axis = -axes; axis < -1; ++axis) {
    const Output swapped = ops::SelectV2(s, ops::Equal(s, all, axis), -1,
                                         ops::SelectV2(s, ops::Equal(s, all, -1), axis, all));
    const Output order = ops::AddV2(s, swapped, ops::Rank(s, x));
    x = ops::Transpose(s, x, order);
    if (!lengths.empty()) x = WithLastSize(s, x, ops::GatherV2(s, lengths, axes + axis, 0));
    x = ops::Transpose(s, s.Call(transform, {x}).output(0), order);
  }
  return x;
}

template <int Axes>
Outputs Forward(const Scope& s, const Operation& op) {
  return {BeforeLast(s, "FFT", ops::FFT(s, op.input(0)), Axes)};
}
RUNNEL_LOWERING("FFT2D", Forward<2>);
RUNNEL_LOWERING("FFT3D", Forward<3>);

template <int Axes>
Outputs Inverse(const Scope& s, const Operation& op) {
  return {BeforeLast(s, "IFFT", ops::IFFT(s, op.input(0)), Axes)};
}
RUNNEL_LOWERING("IFFT2D", Inverse<2>);
RUNNEL_LOWERING("IFFT3D", Inverse<3>);

template <int Axes>
Outputs FromReal(const Scope& s, const Operation& op) {
  const Output last = ops::Slice(s, op.input(1), {Axes - 1}, {1});
  const Output rows = ops::RFFT(s, op.input(0), last, {.tcomplex = op.output(0).dtype()});
  return {BeforeLast(s, "FFT", rows, Axes, op.input(1))};
}
RUNNEL_LOWERING("RFFT2D", FromReal<2>);
RUNNEL_LOWERING("RFFT3D", FromReal<3>);

template <int Axes>
Outputs ToReal(const Scope& s, const Operation& op) {
  const Output last = ops::Slice(s, op.input(1), {Axes - 1}, {1});
  const Output rows = BeforeLast(s, "IFFT", op.input(0), Axes, op.input(1));
  return {ops::IRFFT(s, rows, last, {.treal = op.output(0).dtype()})};
}
RUNNEL_LOWERING("IRFFT2D", ToReal<2>);
RUNNEL_LOWERING("IRFFT3D", ToReal<3>);

}  // namespace
}  // namespace runnel
