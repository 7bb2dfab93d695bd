// What a shape function sees. It runs on partial shapes when a graph is built, and again on real
// ones before the kernel does, so a kernel can rely on everything that it checks.

#pragma once

#include <cstdint>
#include <initializer_list>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/attrs.h"
#include "runnel/core/framework/shape.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

namespace internal {
struct InferenceCall;
}

// A dimension that is unknown until a match binds it.
class Dim {
 public:
  Dim(int64_t size = kUnknownDim) : size_(size) {}
  bool known() const { return size_ != kUnknownDim; }
  operator int64_t() const { return size_; }

 private:
  int64_t size_;
};

// Inputs and outputs are numbered from 0, counting each member of a list.
class ShapeContext {
 public:
  explicit ShapeContext(internal::InferenceCall& call) : call_(call) {}

  const Attrs& attrs() const;
  int num_inputs() const;
  int num_outputs() const;
  DType dtype(int input) const;
  const Shape& shape(int input) const;

  // The input's value, or null if it is not known yet. Asking makes the shapes depend on it: the
  // function runs again once it is known, and the kernel's prepare phase sees it.
  const Tensor* constant(int input);

  // The shape that an integer vector spells, as far as it is known.
  StatusOr<Shape> ShapeFromValue(int input);

  // Requires as many dimensions as `dims`, equal to those that are bound, and binds the others.
  Status Match(int input, std::initializer_list<Dim*> dims) const;
  // Requires a shape compatible with `expected`, and adds what it knows to `expected`.
  Status Merge(int input, Shape& expected) const;
  Status RequireScalar(int input) const { return Match(input, {}); }
  Status RequireRankAtLeast(int input, int rank) const;

  // An output that is not set has an unknown rank.
  void SetOutput(int output, const Shape& shape);
  // Sets them in order. It returns OK, so that a shape function can end with it.
  Status SetOutputs(std::initializer_list<Shape> shapes);
  // Says that the output has this value.
  void SetOutputValue(int output, const Tensor& value);
  // Says that the output is the input: all that is known of one holds for the other.
  void Forward(int input, int output);

  // For Runnel's own ops.
  internal::InferenceCall& call() const { return call_; }

 private:
  internal::InferenceCall& call_;
};

}  // namespace runnel
