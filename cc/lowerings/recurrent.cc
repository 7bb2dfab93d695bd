// Fused recurrent cells, as the matmuls and gates that the compiler then fuses in its own way.

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/ops/list_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel {
namespace {

Output Dense(const Scope& s, const Output& x, const Output& h, const Output& w, const Output& b) {
  return ops::BiasAdd(s, ops::MatMul(s, ops::ConcatV2(s, {x, h}, 1), w), b);
}

// Where the new state and the output are among an LSTM's results.
constexpr int kState = 1;
constexpr int kOutput = 6;

// The weights are the op's last five inputs.
Outputs LstmStep(const Scope& s, const Operation& op, const Output& x, const Output& state,
                 const Output& h) {
  const Attrs& attrs = op.attrs();
  const int w = op.num_inputs() - 5;
  Outputs sums = ops::Split(s, 1, Dense(s, x, h, op.input(w), op.input(w + 4)), 4);
  if (attrs.Find("forget_bias") != nullptr) {
    sums[2] = sums[2] + attrs.Get<float>("forget_bias");
  } else {
    std::swap(sums[1], sums[2]);
  }
  const auto gate = [&](const Output& sum, int peephole, const Output& seen) {
    if (!attrs.Get<bool>("use_peephole")) return ops::Sigmoid(s, sum);
    const Output weights = ops::Reshape(s, op.input(w + peephole), ops::Shape(s, sum)[Slice{1}]);
    return ops::Sigmoid(s, sum + seen * weights);
  };
  // A state of the wrong size must not broadcast.
  const Output old = ops::Reshape(s, state, ops::Shape(s, sums[0]));
  const Output i = gate(sums[0], 1, old);
  const Output ci = ops::Tanh(s, sums[1]);
  const Output f = gate(sums[2], 2, old);
  Output cs = ci * i + old * f;
  if (const float clip = attrs.Get<float>("cell_clip"); clip > 0)
    cs = ops::ClipByValue(s, cs, -clip, clip);
  const Output o = gate(sums[3], 3, cs);
  const Output co = ops::Tanh(s, cs);
  return {i, cs, f, o, ci, co, co * o};
}

RUNNEL_LOWERING("LSTMBlockCell", [](const Scope& s, const Operation& op) {
  return LstmStep(s, op, op.input(0), op.input(1), op.input(2));
});

Outputs LstmSequence(const Scope& s, const Operation& op) {
  const Output x = op.input(1);
  const Output row_shape = ops::Shape(s, op.input(2));
  const Output rows = ops::TensorListFromTensor(s, x, ops::Shape(s, x)[Slice{.begin = 1}]);
  // The step's number, the state and the output, and then a list for each result.
  constexpr int kFirstList = 3;
  Outputs values = {s.AsOutput(0), op.input(2), op.input(3)};
  for (int i = 0; i < op.num_outputs(); ++i)
    values.push_back(ops::TensorListReserve(s, row_shape, ops::Shape(s, x)[0], x.dtype()));
  values = ops::While(
      s, values,
      [&](const Scope& in, const Outputs& now) {
        return ops::Less(in, ops::Cast(in, now[0], DType::kInt64), op.input(0));
      },
      [&](const Scope& in, const Outputs& now) {
        const Output row = ops::TensorListGetItem(in, rows, now[0], -1, x.dtype());
        const Outputs results = LstmStep(in, op, row, now[1], now[2]);
        Outputs next = {now[0] + 1, results[kState], results[kOutput]};
        for (size_t i = 0; i < results.size(); ++i)
          next.push_back(ops::TensorListSetItem(in, now[kFirstList + i], now[0], results[i]));
        return next;
      });
  values.erase(values.begin(), values.begin() + kFirstList);
  for (Output& list : values) list = ops::TensorListStack(s, list, row_shape, x.dtype());
  return values;
}
RUNNEL_LOWERING("BlockLSTM", LstmSequence);
RUNNEL_LOWERING("BlockLSTMV2", LstmSequence);

RUNNEL_LOWERING("GRUBlockCell", [](const Scope& s, const Operation& op) -> Outputs {
  const Output x = op.input(0), h = op.input(1);
  const Outputs gates =
      ops::Split(s, 1, ops::Sigmoid(s, Dense(s, x, h, op.input(2), op.input(4))), 2);
  const Output candidate = ops::Tanh(s, Dense(s, x, h * gates[0], op.input(3), op.input(5)));
  return {gates[0], gates[1], candidate, gates[1] * (h - candidate) + candidate};
});

}  // namespace
}  // namespace runnel
