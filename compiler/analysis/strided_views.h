// Values that are other values, read in another order: transposes, slices, broadcasts and reshapes.
// Fused kernels read through them, so that they need not be copied. With x of the shape [4, 6]:
//
//                   shape    offset   strides
//   x               [4, 6]   0        [6, 1]
//   x[1:3, 2:]      [2, 4]   8        [6, 1]
//   its transpose   [4, 2]   8        [1, 6]

#pragma once

#include <optional>

#include "runnel/compiler/analysis/uses.h"
#include "runnel/kernels/fused/fused_loop.h"

namespace runnel::passes {

// Innermost first. Axes of size 1 are left out, and those that follow on each other are one.
using Axes = absl::InlinedVector<fused::RowAxis, 4>;

// The element at an index is base[offset + sum(index * strides)].
struct StridedView {
  // The value as it is stored.
  static StridedView Dense(Endpoint value) { return Dense(value, value.info().shape); }
  // The same, under another shape with as many elements.
  static StridedView Dense(Endpoint value, const Shape& shape);

  // Dimensions are matched from the last. One that is missing, or 1, repeats.
  StridedView BroadcastTo(const Shape& wider) const;
  // None if strides cannot describe that.
  std::optional<StridedView> Reshaped(const Shape& other) const;
  Axes MergedAxes() const;
  // Whether the elements are adjacent and in order.
  bool IsContiguous() const;
  bool IsWholeBase() const {
    return IsContiguous() && shape.num_elements() == base.info().shape.num_elements();
  }

  Endpoint base;
  Shape shape;
  int64_t offset = 0;
  absl::InlinedVector<int64_t, 6> strides = {};
};

// The input whose elements the node's outputs are, or -1 if it is no such op. The node must be
// pure and static.
int RearrangedInput(const Node& node);

// The view of an output of such a node, given that of its input. None if the node must copy.
std::optional<StridedView> ViewOfOutput(Endpoint output, const StridedView& input);

// The views of a function's values.
class StridedViews {
 public:
  explicit StridedViews(const Uses& uses);

  // As far back as strides can describe it.
  StridedView Of(Endpoint value) const;

 private:
  const Uses& uses_;
  std::vector<int> positions_;
  std::vector<StridedView> views_;
};

}  // namespace runnel::passes
