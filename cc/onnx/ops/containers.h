// Sequences and optionals, and the types of the values that branches and loops hand on. A sequence
// is a tensor list that accepts any shape; what its items have in common is in Value::contents.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

// All that is known of a value. For a plain tensor, `contents` has its shape.
struct KnownType {
  static KnownType Of(const Value& value);

  bool is_tensor() const { return !contents.is_sequence && !contents.is_optional; }
  DType dtype() const;
  Shape shape() const {
    return is_tensor() ? contents.shape.value_or(Shape::UnknownRank()) : Shape();
  }
  // What holds for both. If either is optional, so is that.
  KnownType Relaxed(const KnownType& other) const;
  // `output` must have this type.
  Value Label(const Output& output) const;

  friend bool operator==(const KnownType&, const KnownType&) = default;

  ElementType element;
  Contents contents;
};

// These two give a value that is already of that kind as it is.
Value AsOptional(const Scope& s, const Value& value);
Value Unwrapped(const Scope& s, const Value& value);

Value EmptySequence(const Scope& s, ElementType element);
// The sequence of the tensor's rows.
Value RowsOf(const Scope& s, const Value& tensor);
// An int64 scalar.
Output LengthOf(const Scope& s, const Value& sequence);
// The index is in [0, length).
Value ItemAt(const Scope& s, const Value& sequence, const Output& index);
Value Appended(const Scope& s, const Value& sequence, const Value& item);
// The items as the rows of a tensor. If there are none, the sizes that are not known are 0.
// `length` is kUnknownDim unless it is known when the model is loaded.
Value Stacked(const Scope& s, const Value& sequence, int64_t length);
// The items joined along their first axis.
Value Concatenated(const Scope& s, const Value& sequence);

// Moves an axis to the front, and the front to an axis. The rank need not be known.
Output ToFront(const Scope& s, const Output& x, int64_t axis);
Output FromFront(const Scope& s, const Output& x, int64_t axis);

// `x`, once the run has found that `condition` holds. Otherwise it fails with the pieces of
// `message`.
Output Asserted(const Scope& s, const Output& x, const Output& condition, const InputList& message);

}  // namespace runnel::onnx
