// The order in which a value's axes are stored, and the nodes that can work in any. An order lists
// the axes from the outermost, so a value is stored as Transpose(value, order): a batch of NCHW
// images has its channels last in the order [0, 2, 3, 1].

#pragma once

#include <optional>

#include "runnel/compiler/builder.h"

namespace runnel::passes {

using Order = Integers;

Order PlainOrder(int rank);
Order Inverse(const Order& order);
// The entries at the positions that `order` lists.
Integers Permuted(std::span<const int64_t> entries, const Order& order);
Shape Permuted(const Shape& shape, const Order& order);
// With as many leading axes of size 1 as that takes.
Shape WithRank(const Shape& shape, int rank);
// The permutation of a pure and static Transpose.
Order OrderOf(const Node& transpose);

// Whether the two differ at most in the axes of size 1.
bool IsSameLayout(const Shape& shape, const Order& a, const Order& b);
// The order in which the same memory holds the value reshaped, if there is one.
std::optional<Order> OrderAfterReshape(const Order& order, const Shape& from, const Shape& to);

// A node's data inputs and its outputs under shapes of one rank, whose axes go together.
struct AlignedAxes {
  struct Input {
    int index;
    Shape shape;
  };
  std::vector<Input> inputs;
  std::vector<Shape> outputs;

  int rank() const { return outputs[0].rank(); }
};

// None unless the node commutes with transposes. It must be pure and static.
std::optional<AlignedAxes> AlignedAxesOf(const Node& node);

// Adds the node's op for data that is stored in `order`, as its results then are. `inputs` are all
// of the node's, with that data in place.
Values AddInOrder(Graph& graph, const Node& node, Values inputs, const Order& order);

// Adds an elementwise node's op for other operands, which broadcast as they are.
Endpoint AddElementwise(Graph& graph, const Node& node, Values operands);

}  // namespace runnel::passes
