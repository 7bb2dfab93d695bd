// The spectrogram, as an RFFT of windowed frames.

#include <bit>
#include <numbers>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/signal_ops.h"

namespace runnel {
namespace {

// In double, as TensorFlow's is: in float, rounding would swamp the quiet bins of a loud frame.
RUNNEL_LOWERING("AudioSpectrogram", [](const Scope& s, const Operation& op) -> Outputs {
  const int64_t size = op.attrs().Get<int64_t>("window_size");
  const Output channels = ops::Cast(s, ops::Transpose(s, op.input(0), {1, 0}), DType::kDouble);
  const Output samples = ops::Shape(s, channels, {.out_type = DType::kInt64})[1];
  const Output starts =
      ops::Range(s, 0, ops::Maximum(s, samples - (size - 1), 0), op.attrs().Get<int64_t>("stride"));
  const Output taps = ops::Range(s, int64_t{0}, size, int64_t{1});
  const Output frames = ops::GatherV2(s, channels, ops::ExpandDims(s, starts, 1) + taps, 1);
  const Output angles =
      ops::Cast(s, taps, DType::kDouble) * (2 * std::numbers::pi / static_cast<double>(size));
  const auto length = static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(size)));
  const Output spectra = ops::RFFT(s, frames * (0.5 - 0.5 * ops::Cos(s, angles)), {length},
                                   {.tcomplex = DType::kComplex128});
  const Output magnitudes = ops::ComplexAbs(s, spectra, {.tout = DType::kDouble});
  const bool squares = op.attrs().Get<bool>("magnitude_squared");
  return {ops::Cast(s, squares ? ops::Square(s, magnitudes) : magnitudes, DType::kFloat)};
});

}  // namespace
}  // namespace runnel
