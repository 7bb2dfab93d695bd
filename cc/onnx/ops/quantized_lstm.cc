// The LSTM that ONNX Runtime's dynamic quantization writes. Each matmul's left operand is rounded
// to 256 levels over its own range: all the inputs together, and the state of each step.

#include "runnel/cc/onnx/ops/integer_sums.h"
#include "runnel/cc/onnx/ops/recurrent.h"
#include "runnel/cc/onnx/rematerialize.h"

namespace runnel::onnx {
namespace {

// The scales, and the zero points after them, are for each direction or for each of its columns.
GateWeights WeightsAt(const Scope& s, const OnnxNode& node, const RecurrentSizes& sizes, int input,
                      int scales_input) {
  const Output& stored = node.input(input);
  Require(IsByte(stored.dtype()), "input ", input, " must be int8 or uint8, not ", stored.dtype());
  const Output all = ops::EnsureShape(s, stored, {sizes.directions, kUnknownDim, 4 * sizes.hidden});
  const auto by_direction = [&](int index, DType dtype) {
    return ops::Reshape(s, CastTo(s, node.input(index), dtype), {sizes.directions, -1});
  };
  return [all, type = node.element_type(input), scales = by_direction(scales_input, DType::kFloat),
          zeros = by_direction(scales_input + 1, stored.dtype())](int64_t d) -> Multiplier {
    return
        [w = Quantized{all[d], {type, scales[d], zeros[d]}}](const Scope& in, const Output& rows) {
          const Quantized x = QuantizeDynamically(in, rows);
          const auto inside = [&](const Output& value) { return Rematerialize(in, value); };
          const Quantized own = {inside(w.values), w.by.Map(inside)};
          return SumsOfMatMul(in, x, own).AsFloats(in) * (x.by.scale * own.by.scale);
        };
  };
}

Outputs DynamicQuantizeLstm(const Scope& s, const OnnxNode& node) {
  const RecurrentSizes sizes(node, 1);
  return Lstm(s, node, sizes, WeightsAt(s, node, sizes, 1, 8), WeightsAt(s, node, sizes, 2, 10));
}
RUNNEL_ONNX_OP("com.microsoft.DynamicQuantizeLSTM", DynamicQuantizeLstm,
               {.attributes = "activation_alpha activation_beta activations clip direction "
                              "hidden_size input_forget",
                .untrained_inputs = {8, 10},
                .note = "A step's state is rounded over the whole batch, which ONNX Runtime may "
                        "split among its threads."});

}  // namespace
}  // namespace runnel::onnx
