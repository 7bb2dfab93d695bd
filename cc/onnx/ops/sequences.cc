// Sequences and optionals. What no list op does is a loop, which the compiler unrolls if it is
// short.

#include <algorithm>
#include <limits>

#include "runnel/cc/onnx/ops/iteration.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/list_ops.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

using Values = std::vector<Value>;

Output Int64Scalar(const Scope& s, const Output& x) {
  Require(IsInteger(x.dtype()), "a position or a size must be an integer, not ", x.dtype());
  return CastTo(s, AsScalar(s, x), DType::kInt64);
}

// As an index from the front. It must be in [-length, last].
Output CheckedIndex(const Scope& s, const Output& input, const Output& length, const Output& last) {
  const Output position = Int64Scalar(s, input);
  return Asserted(s, ops::SelectV2(s, position < 0, position + length, position),
                  ops::LogicalAnd(s, position >= -length, position <= last),
                  {"there is no position", position, "in a sequence of", length});
}

// The first `count` items.
Value Head(const Scope& s, Value sequence, const Output& count) {
  sequence.output = ops::TensorListResize(s, sequence.output, CastTo(s, count, DType::kInt32));
  return sequence;
}

// `head`, and then the items of `sequence` from `first` on.
Value WithTail(const Scope& s, const Value& head, const Value& sequence, const Output& first) {
  const auto append = [&](const Scope& in, const Output& i, const Values& so_far) {
    return Iteration{.carried = {Appended(in, so_far[0], ItemAt(in, sequence, first + i))}};
  };
  return Iterate(s, LengthOf(s, sequence) - first, {}, {head}, append).carried[0];
}

Outputs SequenceEmpty(const Scope& s, const OnnxNode& node) {
  const int64_t type = node.Int("dtype", static_cast<int64_t>(ElementType::kFloat));
  return node.Give({EmptySequence(s, TraitsOfElement(type)->type)});
}
RUNNEL_ONNX_OP("SequenceEmpty", SequenceEmpty, {.attributes = "dtype"});

Outputs SequenceConstruct(const Scope& s, const OnnxNode& node) {
  Value sequence = EmptySequence(s, node.element_type(0));
  for (int i = 0; i < node.num_inputs(); ++i) sequence = Appended(s, sequence, node.value(i));
  return node.Give({sequence});
}
RUNNEL_ONNX_OP("SequenceConstruct", SequenceConstruct);

RUNNEL_ONNX_OP("SequenceLength", [](const Scope& s, const OnnxNode& node) -> Outputs {
  return {LengthOf(s, node.value(0))};
});

// The list itself reports a position that is out of range.
Outputs SequenceAt(const Scope& s, const OnnxNode& node) {
  constexpr int64_t kFarthest = std::numeric_limits<int32_t>::max();
  const Value& sequence = node.value(0);
  const Output length = LengthOf(s, sequence);
  Require(sequence.contents.shape.has_value(), "the sequence is empty");
  const Output position =
      ops::Maximum(s, ops::Minimum(s, Int64Scalar(s, node.input(1)), kFarthest), -kFarthest);
  const Output is_from_end = ops::LogicalAnd(s, position < 0, position >= -length);
  return node.Give(
      {ItemAt(s, sequence, ops::SelectV2(s, is_from_end, position + length, position))});
}
RUNNEL_ONNX_OP("SequenceAt", SequenceAt);

Outputs SequenceInsert(const Scope& s, const OnnxNode& node) {
  const Value& sequence = node.value(0);
  if (!node.has_input(2)) return node.Give({Appended(s, sequence, node.value(1))});
  const Output length = LengthOf(s, sequence);
  const Output index = CheckedIndex(s, node.input(2), length, length);
  const Value head = Appended(s, Head(s, sequence, index), node.value(1));
  return node.Give({sequence.contents.shape ? WithTail(s, head, sequence, index) : head});
}
RUNNEL_ONNX_OP("SequenceInsert", SequenceInsert);

Outputs SequenceErase(const Scope& s, const OnnxNode& node) {
  Value sequence = node.value(0);
  const Output length = LengthOf(s, sequence);
  if (node.has_input(1)) {
    const Output index = CheckedIndex(s, node.input(1), length, length - 1);
    return node.Give({WithTail(s, Head(s, sequence, index), sequence, index + 1)});
  }
  sequence.output = ops::TensorListPopBack(s, sequence.output, /*element_shape=*/-1,
                                           TraitsOfElement(sequence.element)->dtype)
                        .output_handle;
  return node.Give({sequence});
}
RUNNEL_ONNX_OP("SequenceErase", SequenceErase);

// Where the pieces begin, and their sizes.
std::pair<Output, Output> PiecesOf(const Scope& s, const Output& split, const Output& size) {
  Require(IsInteger(split.dtype()) && RankOf(split) <= 1,
          "split must be an integer or a vector of them");
  const Output sizes = CastTo(s, split, DType::kInt64);
  if (RankOf(split) == 0) {
    const Output step = Asserted(s, ops::Maximum(s, ops::Minimum(s, sizes, size), 1), sizes > 0,
                                 {"split must be positive, but is", sizes});
    const Output begins = ops::Range(s, 0, size, step);
    return {begins, ops::Minimum(s, size - begins, step)};
  }
  const Output each_fits = ops::All(s, ops::LogicalAnd(s, sizes >= 0, sizes <= size), 0);
  const Output checked =
      Asserted(s, sizes, ops::LogicalAnd(s, each_fits, ops::Sum(s, sizes, 0) == size),
               {"the sizes", sizes, "must add up to", size});
  return {ops::Cumsum(s, checked, 0, {.exclusive = true}), checked};
}

// The size that all pieces have, if that is known.
int64_t CommonSize(const OnnxNode& node, int64_t whole) {
  const Integers sizes = node.integers(1).value_or(Integers());
  if (sizes.empty() || sizes[0] <= 0) return kUnknownDim;
  const bool are_alike = RankOf(node.input(1)) == 0
                             ? sizes[0] == 1 || (whole > 0 && whole % sizes[0] == 0)
                             : std::ranges::count(sizes, sizes[0]) == std::ssize(sizes);
  return are_alike ? sizes[0] : kUnknownDim;
}

Value SplitBySizes(const Scope& s, const OnnxNode& node, int axis) {
  const Value& whole = node.value(0);
  const Output& x = whole.output;
  const std::pair pieces = PiecesOf(s, node.input(1), SizeAt(s, x, axis));
  const Output rank = ops::Rank(s, x);
  const Output is_axis = ops::Range(s, 0, rank, 1) == (axis < 0 ? rank + axis : s.AsOutput(axis));
  const auto cut = [&](const Scope& in, const Output& i, const Values& /*carried*/) {
    const auto along_axis = [&](const Output& numbers, int elsewhere) {
      return ops::SelectV2(in, is_axis, ops::GatherV2(in, numbers, i, 0), elsewhere);
    };
    const Output piece =
        ops::Slice(in, x, along_axis(pieces.first, 0), along_axis(pieces.second, -1));
    return Iteration{.emitted = {{piece, whole.element}}};
  };
  Value sequence = Iterate(s, SizeAt(s, pieces.first, 0), {}, {}, cut).emitted[0];
  sequence.contents.shape = WithDim(x.shape(), axis, CommonSize(node, x.shape().dim(axis)));
  return sequence;
}

Outputs SplitToSequence(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Require(x.dtype() != DType::kVariant, "it needs a tensor");
  AxisOf(node.Int("axis", 0), x.shape().has_rank() ? RankOf(x) : kMaxRank);
  const int axis = static_cast<int>(node.Int("axis", 0));
  const bool keeps_axis = node.Flag("keepdims", true);
  Output rows = x;
  if (node.has_input(1)) {
    // ONNX Runtime heeds keepdims for a scalar split too, and exporters rely on that.
    const std::optional<Integers> known = node.integers(1);
    if (RankOf(node.input(1)) != 0 || (known ? known->at(0) != 1 : keeps_axis))
      return node.Give({SplitBySizes(s, node, axis)});
    if (!known)
      rows = Asserted(s, x, node.input(1) == 1, {"split must be 1 unless keepdims is set"});
  }
  rows = ToFront(s, rows, axis);
  if (keeps_axis) rows = ops::ExpandDims(s, rows, axis < 0 ? axis : axis + 1);
  return node.Give({RowsOf(s, {rows, node.value(0).element})});
}
RUNNEL_ONNX_OP("SplitToSequence", SplitToSequence, {.attributes = "axis keepdims"});

Outputs ConcatFromSequence(const Scope& s, const OnnxNode& node) {
  Value sequence = node.value(0);
  const Output length = LengthOf(s, sequence);
  const int64_t axis = node.Int("axis");
  sequence.output = Asserted(s, sequence.output, length > 0, {"the sequence is empty"});
  Value joined;
  if (node.Flag("new_axis")) {
    joined = Stacked(s, sequence, kUnknownDim);
  } else {
    const Shape shape = sequence.contents.shape.value_or(Shape::UnknownRank());
    if ((shape.has_rank() ? AxisOf(axis, shape.rank()) : axis) != 0) {
      const auto move = [&](const Scope& in, const Output& i, const Values& /*carried*/) {
        Value item = ItemAt(in, sequence, i);
        item.output = ToFront(in, item.output, axis);
        return Iteration{.emitted = {item}};
      };
      sequence = Iterate(s, length, {}, {}, move).emitted[0];
    }
    joined = Concatenated(s, sequence);
  }
  joined.output = FromFront(s, joined.output, axis);
  return node.Give({joined});
}
RUNNEL_ONNX_OP("ConcatFromSequence", ConcatFromSequence, {.attributes = "axis new_axis"});

Outputs SequenceMap(const Scope& s, const OnnxNode& node) {
  Output length = LengthOf(s, node.value(0));
  for (int i = 1; i < node.num_inputs(); ++i) {
    if (!node.value(i).contents.is_sequence) continue;
    const Output other = LengthOf(s, node.value(i));
    length = Asserted(s, length, length == other,
                      {"the sequences differ in length:", length, "and", other});
  }
  const auto apply = [&](const Scope& in, const Output& index, const Values& /*carried*/) {
    Values arguments;
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Value& input = node.value(i);
      arguments.push_back(input.contents.is_sequence ? ItemAt(in, input, index) : input);
    }
    return Iteration{.emitted = node.Graph("body").Import(in, arguments)};
  };
  return node.Give(Iterate(s, length, {}, {}, apply).emitted);
}
RUNNEL_ONNX_OP("SequenceMap", SequenceMap, {.attributes = "body"});

Outputs Optional(const Scope& s, const OnnxNode& node) {
  if (node.has_input(0)) return node.Give({AsOptional(s, node.value(0))});
  const ValueType& type = node.Type("type");
  const bool is_sequence = type.containers == std::vector{ValueType::Container::kSequence};
  Require(is_sequence || type.containers.empty(),
          "it can hold only a tensor or a sequence of them");
  return node.Give({{ops::OptionalNone(s),
                     TraitsOfElement(type.element)->type,
                     {.is_sequence = is_sequence, .is_optional = true, .shape = std::nullopt}}});
}
RUNNEL_ONNX_OP("Optional", Optional, {.attributes = "type"});

RUNNEL_ONNX_OP("OptionalHasElement", [](const Scope& s, const OnnxNode& node) -> Outputs {
  if (!node.has_input(0) || !node.value(0).contents.is_optional)
    return {s.AsOutput(node.has_input(0))};
  return {ops::OptionalHasValue(s, node.input(0))};
});

RUNNEL_ONNX_OP("OptionalGetElement", [](const Scope& s, const OnnxNode& node) {
  return node.Give({Unwrapped(s, node.value(0))});
});

}  // namespace
}  // namespace runnel::onnx
