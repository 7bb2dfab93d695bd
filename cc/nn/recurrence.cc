// A graph gets a loop of ordinary ops, which the compiler fuses and any TensorFlow can run. Eagerly
// those ops would run one by one, so an LSTM then takes the ops of kernels/lstm_ops.cc.

#include "runnel/cc/nn/recurrence.h"

#include "runnel/cc/eager/tape.h"
#include "runnel/cc/gradients/custom_gradient.h"
#include "runnel/cc/gradients/gradients.h"
#include "runnel/cc/nn/common.h"
#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/ops/list_ops.h"

namespace runnel::nn::internal {
namespace {

using Outputs = std::vector<Output>;

// The next states, from the input's and the last output's parts of the gates.
Outputs LstmCell(const Scope& s, const Output& of_input, const Output& of_state,
                 std::span<const Output> states) {
  const Outputs gates = ops::Split(s, 1, of_input + of_state, 4);
  const Output cell =
      ops::Sigmoid(s, gates[1]) * states[1] + ops::Sigmoid(s, gates[0]) * ops::Tanh(s, gates[2]);
  return {ops::Sigmoid(s, gates[3]) * ops::Tanh(s, cell), cell};
}

Outputs GruCell(const Scope& s, const Output& of_input, const Output& of_state,
                std::span<const Output> states) {
  const Outputs x = ops::Split(s, 1, of_input, 3);
  const Outputs h = ops::Split(s, 1, of_state, 3);
  const Output candidate = ops::Tanh(s, x[2] + ops::Sigmoid(s, x[1] + h[1]) * h[2]);
  return {candidate + ops::Sigmoid(s, x[0] + h[0]) * (states[0] - candidate)};
}

RecurrentResult Loop(const Scope& s, const Recurrence& r) {
  const Output of_inputs = ops::BiasAdd(s, r.projected, r.is_lstm ? r.bias : r.bias[0]);
  const Output state_bias = r.is_lstm ? Output() : r.bias[1];
  const Output mask = r.mask.empty() ? r.mask : ops::ExpandDims(s, r.mask, 2);
  const Output state_shape = ops::Pack(s, {SizeOf(s, r.x, 0), r.units});
  const Output steps = SizeOf(s, r.x, 1);
  Outputs values = {s.AsOutput(0), ops::TensorListReserve(s, state_shape, steps, r.x.dtype())};
  for (const Output& state : r.states)
    values.push_back(ops::EnsureShape(s, state, {r.x.shape().dim(0), r.units}));
  values = ops::While(
      s, values, [&](const Scope&, const Outputs& v) { return v[0] < steps; },
      [&](const Scope& in, const Outputs& v) {
        const std::span<const Output> states = std::span(v).subspan(2);
        const Output of_state = ops::MatMul(in, states[0], r.recurrent_kernel);
        Outputs next = (r.is_lstm ? LstmCell : GruCell)(
            in, ops::GatherV2(in, of_inputs, v[0], 0),
            r.is_lstm ? of_state : ops::BiasAdd(in, of_state, state_bias), states);
        if (!mask.empty()) {
          const Output is_real = ops::GatherV2(in, mask, v[0], 0);
          for (size_t i = 0; i < next.size(); ++i)
            next[i] = ops::SelectV2(in, is_real, next[i], states[i]);
        }
        next.insert(next.begin(), {v[0] + 1, ops::TensorListSetItem(in, v[1], v[0], next[0])});
        return next;
      });
  return {ops::TensorListStack(s, values[1], state_shape, r.x.dtype(),
                               {.num_elements = r.x.shape().dim(1)}),
          Outputs(values.begin() + 2, values.end())};
}

Outputs SourcesOf(const Recurrence& r) {
  return {r.projected, r.recurrent_kernel, r.bias, r.states[0], r.states[1]};
}

// The gradient of the fused LSTM as ordinary ops, which a tape can differentiate again.
Outputs GradientsOfLoop(const Scope& s, Recurrence r, const Outputs& dy) {
  const GradientTape tape(s);
  // Two of them may be one value, and each must get only its own share.
  for (Output* source : {&r.projected, &r.recurrent_kernel, &r.bias, &r.states[0], &r.states[1]})
    *source = ops::Identity(s, *source);
  const RecurrentResult y = Loop(s, r);
  return tape.Gradients({y.sequence, y.states[0], y.states[1]}, SourcesOf(r), {.upstream = dy});
}

RecurrentResult FusedLstm(const Scope& s, const Recurrence& r) {
  const Output mask =
      r.mask.empty() ? ops::Fill(s, {r.x.shape().dim(1), r.x.shape().dim(0)}, true) : r.mask;
  const Operation forward = s.Call(
      "_LstmSteps", {r.projected, r.recurrent_kernel, mask, r.states[0], r.states[1], r.bias});
  const auto backward = [=](const Scope& in, const Outputs& dy) -> Outputs {
    if (runnel::internal::Tape::Innermost() != nullptr) return GradientsOfLoop(in, r, dy);
    const Operation d = in.Call("_LstmStepsGrad", {forward.output(3), r.recurrent_kernel, mask,
                                                   dy[1], dy[2], dy[0], forward.output(5)});
    const Output d_gates = ops::Reshape(in, d.output(0), {int64_t{-1}, 4 * r.units});
    const Output hidden = ops::Reshape(in, forward.output(4), {int64_t{-1}, r.units});
    return {d.output(0), ops::MatMul(in, hidden, d_gates, {.transpose_a = true}),
            ops::Sum(in, d_gates, 0), d.output(1), d.output(2)};
  };
  const Outputs y = WithGradient(s, {forward.output(0), forward.output(1), forward.output(2)},
                                 SourcesOf(r), backward);
  return {y[0], {y[1], y[2]}};
}

bool Fuses(const Scope& s, const Recurrence& r) {
  // Fewer steps do not repay packing the kernel. A larger kernel is better shared out among threads
  // by columns, as MatMul does, than by examples.
  constexpr int64_t kFewestSteps = 4;
  constexpr int64_t kMostUnits = 512;
  // An eager Scope may be used while a Function is traced, and its values are then no tensors.
  return r.is_lstm && s.is_eager() && r.projected.tensor().ok() && r.x.dtype() == DType::kFloat &&
         r.x.shape().dim(0) > 0 && r.x.shape().dim(1) >= kFewestSteps && r.units <= kMostUnits;
}

}  // namespace

RecurrentResult Recur(const Scope& s, const Recurrence& recurrence) {
  return Fuses(s, recurrence) ? FusedLstm(s, recurrence) : Loop(s, recurrence);
}

}  // namespace runnel::nn::internal
