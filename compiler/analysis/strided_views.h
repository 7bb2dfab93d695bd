// Values that are other values, read in another order: transposes, slices, broadcasts and views.
// Fused kernels read through them, so that they need not be copied.

#pragma once

#include <optional>

#include "runnel/compiler/analysis/uses.h"
#include "runnel/kernels/fused/fused_loop.h"

namespace runnel::passes {

// Innermost first. Axes of size 1 are left out, and those that follow on each other are one.
using Axes = absl::InlinedVector<fused::RowAxis, 4>;

struct Layout {
  // The value as it is stored.
  static Layout Dense(Endpoint value) { return Dense(value, value.info().shape); }
  // The same, under another shape with as many elements.
  static Layout Dense(Endpoint value, const Shape& shape);

  // Dimensions are matched from the last. One that is missing, or 1, repeats.
  Layout BroadcastTo(const Shape& wider) const;
  // None if strides cannot describe that.
  std::optional<Layout> Reshaped(const Shape& other) const;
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
// plain.
int RearrangedInput(const Node& node);

// The layout of an output of such a node, given that of its input. None if the node must copy.
std::optional<Layout> LayoutOfOutput(Endpoint output, const Layout& input);

// The layouts of a function's values.
class Layouts {
 public:
  explicit Layouts(const Uses& uses);

  // As far back as strides can describe it.
  Layout Of(Endpoint value) const;

 private:
  const Uses& uses_;
  std::vector<int> positions_;
  std::vector<Layout> layouts_;
};

}  // namespace runnel::passes
