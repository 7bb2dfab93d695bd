// Checks a node's inputs against its op, and works out what can be known of its outputs.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/framework/node_def.h"
#include "runnel/core/framework/resource.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

// What is known of a value before it is computed.
struct ValueInfo {
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  // The value itself, if it is known.
  Tensor constant = {};
  // For an integer vector that is partly known, such as the shape of a batch of any size.
  Shape value_as_shape = Shape::UnknownRank();
  // For a resource handle or a list.
  HandleType handle = {};

  // Everything about a tensor.
  static ValueInfo Of(const Tensor& tensor);

  // Null unless the value is a handle that is known.
  const Resource* resource() const;
  // What also holds for other values of the same type and shape.
  ValueInfo WithoutValue() const { return {.dtype = dtype, .shape = shape, .handle = handle}; }
};

struct Inference {
  std::vector<ValueInfo> outputs;
  // The inputs whose values the shape function asked for.
  std::vector<int> consulted;
};

// Errors name the node, its location and its inputs.
StatusOr<Inference> InferOutputs(const NodeDef& node, std::span<const ValueInfo* const> inputs,
                                 bool values_vary = false);

// Behind a ShapeContext.
struct internal::InferenceCall {
  const NodeDef& node;
  std::span<const ValueInfo* const> inputs;
  Inference result;
  // Whether the result will be reused for inputs with other values, unless those were consulted.
  bool values_vary = false;

  // An index that the op does not have fails the node.
  const ValueInfo& input(int index) const;
  ValueInfo& output(int index);

  // The inputs from `first` on, with those of their values that hold wherever the result does.
  std::vector<ValueInfo> SettledInputs(int first) const;
};

}  // namespace runnel
