#include "runnel/cc/nn/recurrent.h"

#include "runnel/cc/nn/common.h"
#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/ops/list_ops.h"

namespace runnel::nn {
namespace {

using internal::Weights;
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

Output LstmBias(const Scope& s, const Shape& shape, DType dtype, const Input& /*seed*/) {
  return ops::Cast(s, ops::FloorDiv(s, ops::Range(s, 0, shape.dim(0), 1), shape.dim(0) / 4) == 1,
                   dtype);
}

RecurrentResult Recur(const Scope& s, const Output& x, Outputs states, Weights& weights,
                      const RecurrentOptions& options, bool is_lstm) {
  const int64_t units = options.units;
  const int64_t gates = units * (is_lstm ? 4 : 3);
  const size_t num_states = is_lstm ? 2 : 1;
  const Output by_step = ops::Transpose(s, x, {1, 0, 2});
  // The inputs of all steps make one matmul.
  const Output projected = Project(s, weights, "", by_step, internal::InputSize(x, options.inputs),
                                   gates, options.initializer);
  const Output recurrent = s.AsOutput(
      weights.Get(s, "recurrent_kernel", x, {units, gates}, options.recurrent_initializer));
  const Variable bias = weights.Get(s, "bias", x, is_lstm ? Shape{gates} : Shape{2, gates},
                                    is_lstm ? LstmBias : Constant(0));
  const Output of_inputs = ops::BiasAdd(s, projected, is_lstm ? bias.Read(s) : bias[0]);
  const Output state_bias = is_lstm ? Output() : bias[1];

  const Output state_shape = ops::Pack(s, {internal::SizeOf(s, x, 0), units});
  if (!of_inputs.ok()) states.assign(num_states, of_inputs);
  if (states.empty())
    states.assign(num_states, ops::Fill(s, state_shape, s.AsOutput(0, x.dtype())));
  if (states.size() != num_states)
    states.assign(num_states, internal::Mistake(s, "the layer has ", num_states,
                                                " states, but is given ", states.size()));

  const Output steps = internal::SizeOf(s, x, 1);
  Outputs values = {s.AsOutput(0), ops::TensorListReserve(s, state_shape, steps, x.dtype())};
  for (const Output& state : states)
    values.push_back(ops::EnsureShape(s, state, {x.shape().dim(0), units}));
  values = ops::While(
      s, values, [&](const Scope&, const Outputs& v) { return v[0] < steps; },
      [&](const Scope& in, const Outputs& v) {
        const Output of_state = ops::MatMul(in, v[2], recurrent);
        Outputs next = (is_lstm ? LstmCell : GruCell)(
            in, ops::GatherV2(in, of_inputs, v[0], 0),
            is_lstm ? of_state : ops::BiasAdd(in, of_state, state_bias), std::span(v).subspan(2));
        next.insert(next.begin(), {v[0] + 1, ops::TensorListSetItem(in, v[1], v[0], next[0])});
        return next;
      });
  const Output sequence = ops::Transpose(s,
                                         ops::TensorListStack(s, values[1], state_shape, x.dtype(),
                                                              {.num_elements = x.shape().dim(1)}),
                                         {1, 0, 2});
  return {sequence, Outputs(values.begin() + 2, values.end())};
}

}  // namespace

Recurrent::Recurrent(const Scope& scope, const RecurrentOptions& options, bool is_lstm)
    : Layer(scope, is_lstm ? "lstm" : "gru",
            [=](const Scope& s, const Output& x, const Mode&, Weights& weights) {
              const RecurrentResult result = Recur(s, x, {}, weights, options, is_lstm);
              return options.return_sequences ? result.sequence : result.states[0];
            }),
      options_(options),
      is_lstm_(is_lstm) {}

RecurrentResult Recurrent::Run(const Scope& scope, const Input& x, const Outputs& states,
                               Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  return Recur(s, s.AsOutput(x), states, weights(), options_, is_lstm_);
}

}  // namespace runnel::nn
