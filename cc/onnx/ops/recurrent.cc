// RNN, GRU and LSTM. One matmul projects the inputs of all steps, and a While runs each direction.

#include "runnel/cc/onnx/ops/recurrent.h"

#include "runnel/cc/onnx/ops/containers.h"
#include "runnel/cc/onnx/ops/gate_activations.h"
#include "runnel/cc/onnx/rematerialize.h"
#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/ops/list_ops.h"

namespace runnel::onnx {
namespace {

enum InputIndex { kX, kW, kR, kBias, kLengths, kFirstState, kPeepholes = kFirstState + 2 };

// The next states, the first of which is the output, from the input's part of the gates.
using Cell = std::function<Outputs(const Scope& in, const Output& of_input, const Outputs& states)>;

struct Direction {
  // [steps * batch, gates * hidden]
  Output of_inputs;
  Cell cell;
};

// The input's part for one direction. It must have this shape after its first axis.
Output PartOf(const Scope& s, const OnnxNode& node, int input, const RecurrentSizes& sizes,
              int64_t direction, Integers shape) {
  shape.insert(shape.begin(), sizes.directions);
  Output all = node.input(input);
  Require(all.shape().IsCompatibleWith(Shape(shape)), "input ", input, " must have the shape ",
          Shape(shape), ", but has ", all.shape());
  if (!all.shape().is_fully_defined()) all = ops::EnsureShape(s, all, Shape(shape));
  return sizes.directions == 1 ? ops::Squeeze(s, all, {.squeeze_dims = {0}}) : all[direction];
}

Multiplier ByTransposed(const Output& matrix) {
  return [matrix](const Scope& in, const Output& rows) {
    return ops::MatMul(in, rows, Rematerialize(in, matrix), {.transpose_b = true});
  };
}

Output Plus(const Output& x, const Output& bias) { return bias.empty() ? x : x + bias; }

// What the three ops share: the layout, the lengths, the states and the loops.
class Recurrence {
 public:
  Recurrence(const Scope& s, const OnnxNode& node, const RecurrentSizes& sizes, int64_t gates)
      : s_(s), node_(node), sizes_(sizes), width_(gates * sizes.hidden) {
    Require(node.Int("layout", 0) == 0 || node.Int("layout") == 1, "layout must be 0 or 1");
    Require(IsFloating(node.input(kX).dtype()), "it needs floating-point inputs");
    Output x = ops::EnsureShape(s, node.input(kX), Shape::OfRank(3));
    if (is_batch_first()) x = Permute(s, x, {1, 0, 2});
    steps_ = SizeAt(s, x, 0);
    batch_ = SizeAt(s, x, 1);
    rows_ = ops::Reshape(s, x, Join(s, {steps_ * batch_, SizeAt(s, x, 2)}));
    if (!node.has_input(kLengths)) return;
    const Output lengths = CastTo(s, node.input(kLengths), DType::kInt64);
    const Output column = ops::Reshape(s, lengths, Join(s, {batch_, 1}));
    lengths_ =
        Asserted(s, column, ops::All(s, ops::LogicalAnd(s, column >= 0, column <= steps_), {0, 1}),
                 {"sequence_lens must be from 0 to", steps_, "but is", lengths});
  }

  // The inputs of all steps, as [steps * batch, inputs].
  const Output& rows() const { return rows_; }

  Output Weights(int input, int64_t direction) const {
    return PartOf(s_, node_, input, sizes_, direction,
                  {width_, input == kR ? sizes_.hidden : kUnknownDim});
  }

  // Of the input and of the state. Both are empty if the node has none.
  Outputs Biases(int64_t direction) const {
    if (!node_.has_input(kBias)) return Outputs(2);
    return ops::Split(s_, 0, PartOf(s_, node_, kBias, sizes_, direction, {2 * width_}), 2);
  }

  Output SumOfBiases(int64_t direction) const {
    const Outputs biases = Biases(direction);
    return Plus(biases[0], biases[1]);
  }

  // Clips a gate's input, and applies the activation.
  Output Gate(const Scope& in, const GateActivation& activation, const Output& x) const {
    if (!node_.Has("clip")) return activation(in, x);
    const float limit = node_.Float("clip");
    Require(limit > 0, "clip must be positive, but is ", limit);
    return activation(in, ops::Maximum(in, ops::Minimum(in, x, limit), -limit));
  }

  // The node's outputs.
  Outputs Run(int states, const std::function<Direction(int64_t)>& prepare) const {
    std::vector<Outputs> parts(1 + states);
    for (int64_t direction = 0; direction < sizes_.directions; ++direction) {
      const Outputs results = RunDirection(direction, states, prepare(direction));
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
    }
    Outputs outputs(parts.size());
    for (int i = 0; i <= states; ++i) {
      if (!node_.wants_output(i)) continue;
      const int axis = i == 0 || is_batch_first() ? 1 : 0;
      outputs[i] = sizes_.directions == 1 ? ops::ExpandDims(s_, parts[i][0], axis)
                                          : ops::Pack(s_, parts[i], {.axis = axis});
      if (i == 0 && is_batch_first()) outputs[i] = Permute(s_, outputs[i], {2, 0, 1, 3});
    }
    return outputs;
  }

 private:
  bool is_batch_first() const { return node_.Flag("layout"); }

  Output FirstState(int input, int64_t direction, const Output& shape) const {
    if (!node_.has_input(input)) return ops::Fill(s_, shape, ScalarLike(s_, 0, rows_));
    Shape expected = {sizes_.directions, kUnknownDim, sizes_.hidden};
    if (is_batch_first()) expected = {kUnknownDim, sizes_.directions, sizes_.hidden};
    const Output all = ops::EnsureShape(s_, node_.input(input), expected);
    return ops::Reshape(s_, is_batch_first() ? all[{Slice{}, direction}] : all[direction], shape);
  }

  // All the steps' outputs if the node wants them, then the last states. In either direction, a
  // sequence keeps its states through the steps past its length.
  Outputs RunDirection(int64_t direction, int states, const Direction& prepared) const {
    const bool is_reversed = direction == 1 || node_.String("direction", "") == "reverse";
    const bool keeps_steps = node_.wants_output(0);
    const Output of_inputs =
        ops::Reshape(s_, prepared.of_inputs, Join(s_, {steps_, batch_, width_}));
    const Output state_shape = Join(s_, {batch_, sizes_.hidden});
    const Output count = CastTo(s_, steps_, DType::kInt32);
    Outputs values = {s_.AsOutput(0)};
    for (int i = 0; i < states; ++i)
      values.push_back(FirstState(kFirstState + i, direction, state_shape));
    if (keeps_steps)
      values.push_back(ops::TensorListReserve(s_, state_shape, count, rows_.dtype()));

    const auto step = [&](const Scope& in, const Outputs& now) {
      const Output t = is_reversed ? count - 1 - now[0] : now[0];
      const Outputs before(now.begin() + 1, now.begin() + 1 + states);
      Outputs next = prepared.cell(in, ops::GatherV2(in, of_inputs, t, 0), before);
      Output y = next[0];
      if (!lengths_.empty()) {
        const Output is_inside = CastTo(in, t, DType::kInt64) < lengths_;
        y = ops::SelectV2(in, is_inside, y, 0);
        for (int i = 0; i < states; ++i) next[i] = ops::SelectV2(in, is_inside, next[i], before[i]);
      }
      next.insert(next.begin(), now[0] + 1);
      if (keeps_steps) next.push_back(ops::TensorListSetItem(in, now.back(), t, y));
      return next;
    };
    values = ops::While(
        s_, values, [&](const Scope&, const Outputs& now) { return now[0] < count; }, step);

    Outputs results = {Output()};
    if (keeps_steps) {
      const Output all = ops::TensorListStack(
          s_, values.back(), CastTo(s_, state_shape, DType::kInt32), rows_.dtype());
      results[0] = ops::Reshape(s_, all, Join(s_, {steps_, state_shape}));
    }
    // ONNX Runtime gives zeros for an empty sequence, not its first states.
    for (const Output& state : std::span(values).subspan(1, states))
      results.push_back(lengths_.empty() ? state : ops::SelectV2(s_, lengths_ > 0, state, 0));
    return results;
  }

  const Scope s_;
  const OnnxNode& node_;
  const RecurrentSizes sizes_;
  const int64_t width_;
  Output steps_;
  Output batch_;
  Output rows_;
  // [batch, 1], or empty.
  Output lengths_;
};

Outputs Rnn(const Scope& s, const OnnxNode& node) {
  const RecurrentSizes sizes(node, 2);
  const Recurrence layer(s, node, sizes, 1);
  const std::vector<GateActivation> activations =
      GateActivationsOf(node, {"Tanh"}, sizes.directions);
  return layer.Run(1, [&](int64_t d) -> Direction {
    return {Plus(ByTransposed(layer.Weights(kW, d))(s, layer.rows()), layer.SumOfBiases(d)),
            [&, f = activations[d], by_r = ByTransposed(layer.Weights(kR, d))](
                const Scope& in, const Output& of_input, const Outputs& h) -> Outputs {
              return {layer.Gate(in, f, of_input + by_r(in, h[0]))};
            }};
  });
}
RUNNEL_ONNX_OP("RNN", Rnn,
               {.attributes = "activation_alpha activation_beta activations clip direction "
                              "hidden_size layout output_sequence",
                .in_float = true});

// The gates are update, reset and candidate.
Outputs Gru(const Scope& s, const OnnxNode& node) {
  const RecurrentSizes sizes(node, 2);
  const Recurrence layer(s, node, sizes, 3);
  const std::vector<GateActivation> activations =
      GateActivationsOf(node, {"Sigmoid", "Tanh"}, sizes.directions);
  const bool resets_last = node.Flag("linear_before_reset");
  return layer.Run(1, [&](int64_t d) -> Direction {
    const Output r = layer.Weights(kR, d);
    const Outputs biases = resets_last ? layer.Biases(d) : Outputs{layer.SumOfBiases(d), {}};
    const Multiplier by_gates = ByTransposed(resets_last ? r : r[Slice{.end = 2 * sizes.hidden}]);
    const Multiplier by_candidate = ByTransposed(r[Slice{.begin = 2 * sizes.hidden}]);
    return {Plus(ByTransposed(layer.Weights(kW, d))(s, layer.rows()), biases[0]),
            [=, &layer, f = activations[2 * d], g = activations[2 * d + 1]](
                const Scope& in, const Output& of_input, const Outputs& states) -> Outputs {
              const Output& h = states[0];
              const Outputs x = ops::Split(in, 1, of_input, 3);
              const Outputs of_state =
                  ops::Split(in, 1, Plus(by_gates(in, h), biases[1]), resets_last ? 3 : 2);
              const Output update = layer.Gate(in, f, x[0] + of_state[0]);
              const Output reset = layer.Gate(in, f, x[1] + of_state[1]);
              const Output candidate = layer.Gate(
                  in, g, x[2] + (resets_last ? reset * of_state[2] : by_candidate(in, reset * h)));
              return {candidate + update * (h - candidate)};
            }};
  });
}
RUNNEL_ONNX_OP("GRU", Gru,
               {.attributes = "activation_alpha activation_beta activations clip direction "
                              "hidden_size layout linear_before_reset output_sequence",
                .in_float = true});

Outputs FloatLstm(const Scope& s, const OnnxNode& node) {
  const RecurrentSizes sizes(node, 2);
  const auto weights = [&](int input, int64_t columns) {
    return [&, input, columns](int64_t d) {
      return ByTransposed(PartOf(s, node, input, sizes, d, {4 * sizes.hidden, columns}));
    };
  };
  return Lstm(s, node, sizes, weights(kW, kUnknownDim), weights(kR, sizes.hidden));
}
RUNNEL_ONNX_OP("LSTM", FloatLstm,
               {.attributes = "activation_alpha activation_beta activations clip direction "
                              "hidden_size input_forget layout output_sequence",
                .in_float = true});

}  // namespace

RecurrentSizes::RecurrentSizes(const OnnxNode& node, int hidden_axis)
    : hidden(node.Int("hidden_size", node.input(kR).shape().dim(hidden_axis))) {
  const std::string direction = node.String("direction", "forward");
  directions = direction == "bidirectional" ? 2 : 1;
  Require(directions == 2 || direction == "forward" || direction == "reverse",
          "there is no direction '", direction, "'");
  Require(hidden > 0 && hidden < (int64_t{1} << 24), "hidden_size must be positive and below 2^24");
}

// The gates are input, output, forget and candidate.
Outputs Lstm(const Scope& s, const OnnxNode& node, const RecurrentSizes& sizes,
             const GateWeights& w, const GateWeights& r) {
  const Recurrence layer(s, node, sizes, 4);
  const std::vector<GateActivation> activations =
      GateActivationsOf(node, {"Sigmoid", "Tanh", "Tanh"}, sizes.directions);
  const bool is_coupled = node.Flag("input_forget");
  return layer.Run(2, [&](int64_t d) -> Direction {
    const Outputs peepholes =
        node.has_input(kPeepholes)
            ? ops::Split(s, 0, PartOf(s, node, kPeepholes, sizes, d, {3 * sizes.hidden}), 3)
            : Outputs();
    return {Plus(w(d)(s, layer.rows()), layer.SumOfBiases(d)),
            [=, &layer, by_r = r(d), fgh = std::span(activations).subspan(3 * d)](
                const Scope& in, const Output& of_input, const Outputs& states) -> Outputs {
              const Outputs x = ops::Split(in, 1, of_input + by_r(in, states[0]), 4);
              const auto gate = [&](int i, const Output& cell) {
                return layer.Gate(in, fgh[0],
                                  peepholes.empty() ? x[i] : x[i] + peepholes[i] * cell);
              };
              const Output input = gate(0, states[1]);
              const Output forget = is_coupled ? 1 - input : gate(2, states[1]);
              const Output cell = forget * states[1] + input * layer.Gate(in, fgh[1], x[3]);
              return {gate(1, cell) * fgh[2](in, cell), cell};
            }};
  });
}

}  // namespace runnel::onnx
