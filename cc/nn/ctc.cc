// CTC's forward algorithm in ordinary ops, so that it has gradients and can be exported.
//
// An alignment walks through states: the labels, with a blank before, between and after them. At
// each step it stays, moves on by one, or skips a blank that parts two different labels.

#include <limits>

#include "runnel/cc/nn/losses.h"
#include "runnel/cc/nn/scoring.h"
#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/ops/control_flow_ops.h"

namespace runnel::nn {
namespace {

using internal::Elements;
using internal::SizeOf;
using Outputs = std::vector<Output>;

constexpr std::string_view kName = "CtcLoss";
// The logarithm of no chance. It is finite, since infinity less infinity would be NaN.
constexpr double kNever = -1e30;

Output Column(const Scope& s, const Output& vector) { return ops::ExpandDims(s, vector, 1); }

// `x`, or an error now or when it is computed, unless all of `condition` is true.
Output Requiring(const Scope& s, const Output& x, const Output& condition, const char* demand) {
  const Operation check = ops::Assert(s, ops::All(s, ops::Reshape(s, condition, {-1}), 0),
                                      {absl::StrCat(kName, " needs ", demand)});
  return ops::Identity(s.WithControlDependencies({check}), x);
}

// As int32 [batch, 1], where the batch is that of `padded`, and none exceeds its second dimension.
Output Lengths(const Scope& s, std::string_view role, const Input& given, const Output& padded) {
  const Output lengths = ops::Cast(
      s,
      internal::Shaped(
          s, absl::StrCat("the ", role, " of ", kName),
          internal::Checked(s, kName, role, s.AsOutput(given), {.elements = Elements::kIntegers}),
          {padded.shape().dim(0)}, [&] { return ops::Pack(s, {SizeOf(s, padded, 0)}); }),
      DType::kInt64);
  const Output fits = ops::LogicalAnd(s, lengths >= 0,
                                      lengths <= ops::Cast(s, SizeOf(s, padded, 1), DType::kInt64));
  return Column(s, ops::Cast(s, Requiring(s, lengths, fits, "lengths from 0 to the padded size"),
                             DType::kInt32));
}

Output Positions(const Scope& s, const Output& x) { return ops::Range(s, 0, SizeOf(s, x, 1), 1); }

// Each row moves `count` places on, and `filler` comes in.
Output Shifted(const Scope& s, const Output& rows, int count, const Input& filler) {
  return ops::PadV2(s, rows, {{0, 0}, {count, 0}}, filler)[{Slice{}, Slice{.end = -count}}];
}

Output LogSumExp(const Scope& s, const Output& x, int axis) {
  const Output largest = ops::StopGradient(s, ops::Max(s, x, axis));
  return largest +
         ops::Log(s, ops::Sum(s, ops::Exp(s, x - ops::ExpandDims(s, largest, axis)), axis));
}

// The class of each state: [batch, 2 * labels + 1].
Output StatesOf(const Scope& s, const Output& labels, int64_t blank) {
  const Output pairs =
      ops::PadV2(s, ops::ExpandDims(s, labels, 2), {{0, 0}, {0, 0}, {1, 0}}, blank);
  const Output shape = ops::Pack(s, {SizeOf(s, labels, 0), 2 * SizeOf(s, labels, 1)});
  return ops::PadV2(s, ops::Reshape(s, pairs, shape), {{0, 0}, {0, 1}}, blank);
}

// For each state, the logarithm of the chance to end in it. `is_real` is [batch, steps].
Output LogChances(const Scope& s, const Output& logits, const Output& is_real,
                  const Output& states) {
  const Output real = ops::ExpandDims(s, is_real, 2);
  const Output logs = ops::LogSoftmax(s, ops::SelectV2(s, real, logits, 0));
  const Output of_states = ops::GatherV2(s, logs, states, 2, {.batch_dims = 1});
  const Output emitted =
      ops::Transpose(s, ops::SelectV2(s, of_states < kNever, kNever, of_states), {1, 0, 2});
  const Output goes_on = ops::Transpose(s, real, {1, 0, 2});
  // A blank equals the state two before it, as a repeated label does.
  const Output may_skip = states != Shifted(s, states, 2, -1);
  const Output is_first = ops::BroadcastTo(s, Positions(s, states) == 0, ops::Shape(s, states));
  const Output start = ops::SelectV2(s, is_first, s.AsOutput(0, logits.dtype()), kNever);
  const Output steps = SizeOf(s, logits, 1);
  return ops::While(
      s, {0, start}, [&](const Scope&, const Outputs& v) { return v[0] < steps; },
      [&](const Scope& in, const Outputs& v) {
        const Output& now = v[1];
        const Output ways =
            ops::Pack(in, {now, Shifted(in, now, 1, kNever),
                           ops::SelectV2(in, may_skip, Shifted(in, now, 2, kNever), kNever)});
        const Output next = LogSumExp(in, ways, 0) + ops::GatherV2(in, emitted, v[0], 0);
        return Outputs{v[0] + 1, ops::SelectV2(in, ops::GatherV2(in, goes_on, v[0], 0), next, now)};
      })[1];
}

}  // namespace

Output CtcLoss(const Scope& scope, const Output& logits, const Input& labels,
               const CtcOptions& options, Location location) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  Output x = internal::Checked(s, kName, "logits", logits, {"[batch, steps, classes]", 3, 3});
  if (!x.ok()) return x;
  Output y = internal::Checked(s, kName, "labels", s.AsOutput(labels),
                               {"[batch, labels]", 2, 2, Elements::kIntegers});
  y = internal::Shaped(s, "the labels of CtcLoss", y, {x.shape().dim(0), y.shape().dim(1)},
                       [&] { return ops::Pack(s, {SizeOf(s, x, 0), SizeOf(s, y, 1)}); });
  if (!y.ok()) return y;
  y = ops::Cast(s, y, DType::kInt64);
  // Sums over many steps are too coarse in a narrow type.
  if (x.dtype() != DType::kDouble) x = ops::Cast(s, x, DType::kFloat);

  const Output classes = ops::Cast(s, SizeOf(s, x, 2), DType::kInt64);
  const auto is_class = [&](const Output& id) { return ops::LogicalAnd(s, id >= 0, id < classes); };
  const Output lengths =
      internal::IsGiven(options.label_lengths)
          ? Lengths(s, "label lengths", options.label_lengths, y)
          : ops::Sum(s, ops::Cast(s, y != options.blank, DType::kInt32), 1, {.keep_dims = true});
  const Output is_padding = Positions(s, y) >= lengths;
  y = Requiring(s, y, is_class(s.AsOutput(options.blank)), "a blank that is one of the classes");
  y = Requiring(s, y,
                ops::LogicalOr(s, is_padding, ops::LogicalAnd(s, is_class(y), y != options.blank)),
                "labels that are classes other than the blank, with any padding after them");
  const Output steps = internal::IsGiven(options.logit_lengths)
                           ? Lengths(s, "logit lengths", options.logit_lengths, x)
                           : ops::Fill(s, ops::Shape(s, lengths), SizeOf(s, x, 1));
  const Output states = StatesOf(s, ops::SelectV2(s, is_padding, options.blank, y), options.blank);
  const Output chances = LogChances(s, x, Positions(s, x) < steps, states);

  // An alignment ends in the last label, or in the blank after it.
  const Output short_of_end = 2 * lengths - Positions(s, states);
  const Output is_end = ops::LogicalOr(s, short_of_end == 0, short_of_end == 1);
  const Output total = LogSumExp(s, ops::SelectV2(s, is_end, chances, kNever), 1);
  const double if_impossible = options.zero_infinity ? 0 : std::numeric_limits<double>::infinity();
  const Output losses = ops::SelectV2(s, total < kNever / 2, if_impossible, -total);
  return ops::Cast(s, internal::Reduce(s, kName, {losses}, {options.weights, options.reduction}),
                   logits.dtype());
}

}  // namespace runnel::nn
