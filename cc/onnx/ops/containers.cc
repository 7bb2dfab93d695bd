#include "runnel/cc/onnx/ops/containers.h"

#include <limits>

#include "runnel/cc/ops/control_flow.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/list_ops.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

constexpr int kAnyShape = -1;
constexpr int kNoLimit = -1;

KnownType TensorType(ElementType element, const Shape& shape) {
  return {element, {.shape = shape}};
}

KnownType ItemType(const Value& sequence) {
  Require(sequence.contents.is_sequence && !sequence.contents.is_optional,
          "it needs a sequence, but is given ",
          sequence.contents.is_optional ? "an optional" : "a tensor");
  return TensorType(sequence.element, sequence.contents.shape.value_or(Shape::UnknownRank()));
}

// As the list ops take it.
Output ElementShape(const Scope& s, const Shape& shape) {
  if (!shape.has_rank()) return s.AsOutput(kAnyShape);
  std::vector<int32_t> sizes;
  for (const int64_t size : shape.dims())
    sizes.push_back(size > std::numeric_limits<int32_t>::max() ? -1 : static_cast<int32_t>(size));
  return s.AsOutput(sizes);
}

Output OrderWithFirst(const Scope& s, const Output& x, int64_t axis) {
  const Output rank = ops::Cast(s, ops::Rank(s, x), DType::kInt64);
  const Output first = axis < 0 ? rank + AxisOf(axis, kMaxRank) - kMaxRank
                                : s.AsOutput(int64_t{AxisOf(axis, kMaxRank)});
  return Join(s, {first, ops::Range(s, 0, first, 1), ops::Range(s, first + 1, rank, 1)});
}

}  // namespace

KnownType KnownType::Of(const Value& value) {
  if (!value.output.ok()) throw StatusError(value.output.status());
  if (value.output.dtype() == DType::kVariant) return {value.element, value.contents};
  return TensorType(value.element == ElementType::kUndefined ? ElementTypeOf(value.output.dtype())
                                                             : value.element,
                    value.output.shape());
}

DType KnownType::dtype() const {
  return is_tensor() ? TraitsOfElement(element)->dtype : DType::kVariant;
}

KnownType KnownType::Relaxed(const KnownType& other) const {
  Require(element == other.element, "a value cannot hold both ", TraitsOfElement(element)->name,
          " and ", TraitsOfElement(other.element)->name);
  Require(contents.is_sequence == other.contents.is_sequence,
          "a value cannot be both a tensor and a sequence");
  KnownType common = contents.shape ? *this : other;
  common.contents.is_optional = contents.is_optional || other.contents.is_optional;
  if (contents.shape && other.contents.shape)
    common.contents.shape = RelaxShapes(*contents.shape, *other.contents.shape);
  return common;
}

Value KnownType::Label(const Output& output) const {
  if (!is_tensor()) return {output, element, contents};
  return {output, TraitsOfElement(element)->is_emulated ? element : ElementType::kUndefined};
}

Value AsOptional(const Scope& s, const Value& value) {
  KnownType type = KnownType::Of(value);
  if (std::exchange(type.contents.is_optional, true)) return value;
  return type.Label(ops::OptionalFromValue(s, {value.output}));
}

Value Unwrapped(const Scope& s, const Value& value) {
  KnownType type = KnownType::Of(value);
  if (!std::exchange(type.contents.is_optional, false)) return value;
  Require(type.contents.is_sequence || type.contents.shape, "the optional is empty");
  const Output full =
      Asserted(s, value.output, ops::OptionalHasValue(s, value.output), {"the optional is empty"});
  return type.Label(ops::OptionalGetValue(s, full, {type.dtype()}, {type.shape()})[0]);
}

Value EmptySequence(const Scope& s, ElementType element) {
  return {ops::EmptyTensorList(s, kAnyShape, kNoLimit, TraitsOfElement(element)->dtype),
          element,
          {.is_sequence = true, .shape = std::nullopt}};
}

Value RowsOf(const Scope& s, const Value& tensor) {
  const KnownType type = KnownType::Of(tensor);
  const Shape all = type.shape();
  Require(all.rank() != 0, "a scalar has no rows");
  return {ops::TensorListFromTensor(s, tensor.output, kAnyShape),
          type.element,
          {.is_sequence = true, .shape = all.has_rank() ? SubShape(all, 1, all.rank()) : all}};
}

Output LengthOf(const Scope& s, const Value& sequence) {
  ItemType(sequence);
  return ops::Cast(s, ops::TensorListLength(s, sequence.output), DType::kInt64);
}

Value ItemAt(const Scope& s, const Value& sequence, const Output& index) {
  const KnownType item = ItemType(sequence);
  return item.Label(ops::TensorListGetItem(s, sequence.output, CastTo(s, index, DType::kInt32),
                                           ElementShape(s, item.shape()), item.dtype()));
}

Value Appended(const Scope& s, const Value& sequence, const Value& item) {
  KnownType added = KnownType::Of(item);
  Require(added.is_tensor(), "a sequence can hold only tensors");
  const KnownType held = ItemType(sequence).Relaxed(added);
  return {ops::TensorListPushBack(s, sequence.output, item.output),
          sequence.element,
          {.is_sequence = true, .shape = sequence.contents.shape ? held.shape() : added.shape()}};
}

Value Stacked(const Scope& s, const Value& sequence, int64_t length) {
  const KnownType item = ItemType(sequence);
  const auto stack = [&](const Scope& in) -> Outputs {
    return {ops::TensorListStack(in, sequence.output, ElementShape(in, item.shape()), item.dtype(),
                                 {.num_elements = length})};
  };
  if (length > 0 || item.shape().is_fully_defined()) return item.Label(stack(s)[0]);
  Shape empty = {0};
  for (const Shape known = item.shape(); const int64_t size : known.dims())
    empty.Append(std::max<int64_t>(size, 0));
  return item.Label(ops::If(s, LengthOf(s, sequence) > 0, stack, [&](const Scope& in) -> Outputs {
    return {in.AsOutput(Tensor::Zeros(item.dtype(), empty))};
  })[0]);
}

Value Concatenated(const Scope& s, const Value& sequence) {
  const KnownType item = ItemType(sequence);
  return item.Label(ops::TensorListConcatV2(s, sequence.output, ElementShape(s, item.shape()),
                                            Integers(), item.dtype())
                        .tensor);
}

Output ToFront(const Scope& s, const Output& x, int64_t axis) {
  if (x.shape().has_rank()) return MoveAxis(s, x, RankOf(x), AxisOf(axis, x), 0);
  return axis == 0 ? x : ops::Transpose(s, x, OrderWithFirst(s, x, axis));
}

Output FromFront(const Scope& s, const Output& x, int64_t axis) {
  if (x.shape().has_rank()) return MoveAxis(s, x, RankOf(x), 0, AxisOf(axis, x));
  return axis == 0 ? x
                   : ops::Transpose(s, x, ops::InvertPermutation(s, OrderWithFirst(s, x, axis)));
}

Output Asserted(const Scope& s, const Output& x, const Output& condition,
                const InputList& message) {
  return ops::Identity(s.WithControlDependencies({ops::Assert(s, condition, message)}), x);
}

}  // namespace runnel::onnx
