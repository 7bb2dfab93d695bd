// Integers carry no gradient. An importer that wants one to pass the rounding adds it beside them.
// Fake quantization stays in floats, and its gradient goes straight through.

#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

RUNNEL_GRADIENT("_QuantizeDynamically", NoGradients);

RUNNEL_GRADIENT("_Dequantize", [](S s, Op op, Dy dy) {
  const Output centred = As(s, op.input(0), DType::kFloat) - As(s, op.input(2), DType::kFloat);
  return OnlyFor(op, 1, Unbroadcast(s, dy[0] * centred, op.input(1)));
});

RUNNEL_GRADIENT("FakeQuantWithMinMaxArgs", [](S s, Op op, Dy dy) -> Outputs {
  return {CallLike(s, op, "FakeQuantWithMinMaxArgsGradient", {dy[0], op.input(0)})};
});

RUNNEL_GRADIENTS({"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"},
                 [](S s, Op op, Dy dy) -> Outputs {
                   const Operation all =
                       s.Call(std::string(op.type()) + "Gradient",
                              {dy[0], op.input(0), op.input(1), op.input(2)}, op.attrs());
                   return {all.output(0), all.output(1), all.output(2)};
                 });

}  // namespace
}  // namespace runnel::gradients
