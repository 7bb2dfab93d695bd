// Integers carry no gradient. An importer that wants one to pass the rounding adds it beside them.

#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

RUNNEL_GRADIENT("_QuantizeDynamically", NoGradients);

RUNNEL_GRADIENT("_Dequantize", [](S s, Op op, Dy dy) {
  const Output centred = As(s, op.input(0), DType::kFloat) - As(s, op.input(2), DType::kFloat);
  return OnlyFor(op, 1, Unbroadcast(s, dy[0] * centred, op.input(1)));
});

}  // namespace
}  // namespace runnel::gradients
