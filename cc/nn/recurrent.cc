#include "runnel/cc/nn/recurrent.h"

#include "runnel/cc/nn/checks.h"
#include "runnel/cc/nn/recurrence.h"

namespace runnel::nn {
namespace {

using internal::Mistake;
using internal::Weights;
using Outputs = std::vector<Output>;

Output LstmBias(const Scope& s, const Shape& shape, DType dtype, const Input& /*seed*/) {
  return ops::Cast(s, ops::FloorDiv(s, ops::Range(s, 0, shape.dim(0), 1), shape.dim(0) / 4) == 1,
                   dtype);
}

// One call of a recurrent layer.
struct RecurrentCall {
  const Scope& s;
  Weights& weights;
  const RecurrentOptions& options;
  bool is_lstm;
  bool is_bidirectional;

  std::string_view name() const {
    return is_bidirectional ? "Bidirectional" : is_lstm ? "LSTM" : "GRU";
  }
  size_t states_per_direction() const { return is_lstm ? 2 : 1; }
  size_t num_states() const { return states_per_direction() * (is_bidirectional ? 2 : 1); }

  // The first error among the arguments, or else an empty Output.
  Output FindMistake(const Output& x, const Outputs& states, const Output& mask) const {
    if (!x.ok()) return x;
    if (!mask.ok() && !mask.empty()) return mask;
    if (!states.empty() && states.size() != num_states())
      return Mistake(s, name(), " has ", num_states(), " states, but is given ", states.size());
    const Shape shape = {x.shape().dim(0), options.units};
    for (const Output& given : states) {
      Output state = internal::Checked(s, name(), "state", given, {});
      if (!state.ok()) return state;
      if (state.dtype() != x.dtype() || !state.shape().IsCompatibleWith(shape)) {
        return Mistake(s, name(), " needs ", x.dtype(), shape, " as its state, but got ",
                       state.dtype(), state.shape());
      }
    }
    return {};
  }

  // With the weights whose names have that prefix. But for `x`, steps come before the batch.
  RecurrentResult OneWay(const std::string& prefix, const Output& x, const Output& by_step,
                         const Output& mask, std::span<const Output> states) const {
    const int64_t units = options.units;
    const int64_t gates = units * (is_lstm ? 4 : 3);
    // The inputs of all steps make one matmul.
    const Output projected =
        Project(s, weights, prefix, by_step, internal::InputSize(x, options.inputs), gates,
                options.initializer);
    if (!projected.ok()) return {projected, Outputs(states.size(), projected)};
    const Output recurrent_kernel = s.AsOutput(weights.Get(
        s, prefix + "recurrent_kernel", x, {units, gates}, options.recurrent_initializer));
    const Output bias =
        s.AsOutput(weights.Get(s, prefix + "bias", x, is_lstm ? Shape{gates} : Shape{2, gates},
                               is_lstm ? LstmBias : Constant(0)));
    return internal::Recur(s, {is_lstm, units, x, projected, recurrent_kernel, bias, mask,
                               Outputs(states.begin(), states.end())});
  }

  // Unless the sequence is wanted, only the states are set.
  RecurrentResult Run(const Output& input, Outputs states, const Output& given_mask,
                      bool wants_sequence) const {
    const Output x =
        internal::Checked(s, name(), "input", input, internal::Sequences(options.inputs));
    Output mask = x.ok() ? internal::StepMask(s, name(), given_mask, x) : Output();
    if (const Output mistake = FindMistake(x, states, mask); !mistake.empty())
      return {mistake, Outputs(num_states(), mistake)};
    const bool is_masked = !mask.empty();
    const bool starts_from_zeros = states.empty();

    Output by_step = ops::Transpose(s, x, {1, 0, 2});
    const auto zero_unless = [&](const Output& keep, const Output& sequence) {
      return ops::SelectV2(s, ops::ExpandDims(s, keep, 2), sequence, 0);
    };
    if (is_masked) {
      mask = ops::Transpose(s, mask, {1, 0});
      // A NaN in the padding would otherwise reach the kernel's gradient.
      by_step = zero_unless(mask, by_step);
    }
    if (starts_from_zeros) {
      // The layer's own error about its units comes first, from its weights.
      const Output shape =
          ops::Pack(s, {internal::SizeOf(s, x, 0), std::max<int64_t>(options.units, 0)});
      states.assign(num_states(), ops::Fill(s, shape, s.AsOutput(0, x.dtype())));
    }
    const std::span<const Output> first = std::span(states).first(states_per_direction());
    RecurrentResult result = OneWay(is_bidirectional ? "forward/" : "", x, by_step, mask, first);
    if (is_bidirectional) {
      const auto reversed = [&](const Output& steps) { return ops::ReverseV2(s, steps, {0}); };
      const RecurrentResult back =
          OneWay("backward/", x, reversed(by_step), is_masked ? reversed(mask) : mask,
                 std::span(states).subspan(first.size()));
      result.states.insert(result.states.end(), back.states.begin(), back.states.end());
      if (wants_sequence)
        result.sequence = ops::ConcatV2(s, {result.sequence, reversed(back.sequence)}, 2);
    }
    if (!wants_sequence) return {{}, result.states};

    if (is_masked && is_bidirectional) {
      result.sequence = zero_unless(mask, result.sequence);
    } else if (is_masked && !starts_from_zeros) {
      const Output has_begun = ops::Cumsum(s, ops::Cast(s, mask, DType::kInt32), 0) > 0;
      result.sequence = zero_unless(has_begun, result.sequence);
    }
    return {ops::Transpose(s, result.sequence, {1, 0, 2}), result.states};
  }

  Output Forward(const Output& x, const Output& mask) const {
    const auto [sequence, states] = Run(x, {}, mask, options.return_sequences);
    if (options.return_sequences) return sequence;
    return is_bidirectional ? ops::ConcatV2(s, {states[0], states[states_per_direction()]}, 1)
                            : states[0];
  }
};

}  // namespace

Recurrent::Recurrent(const Scope& scope, const RecurrentOptions& options, bool is_lstm,
                     bool is_bidirectional)
    : Layer(scope,
            is_bidirectional ? "bidirectional"
            : is_lstm        ? "lstm"
                             : "gru",
            [=](const Scope& s, const Output& x, const Mode& mode, Weights& weights) {
              return RecurrentCall{s, weights, options, is_lstm, is_bidirectional}.Forward(
                  x, mode.mask);
            }),
      options_(options),
      is_lstm_(is_lstm),
      is_bidirectional_(is_bidirectional) {}

RecurrentResult Recurrent::Run(const Scope& scope, const Input& x, const Outputs& states,
                               const Output& mask, Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  return RecurrentCall{s, weights(), options_, is_lstm_, is_bidirectional_}.Run(
      s.AsOutput(x), states, mask, /*wants_sequence=*/true);
}

}  // namespace runnel::nn
