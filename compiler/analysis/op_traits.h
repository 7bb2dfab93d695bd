// What fusion needs to know of a node, worked out from its op's role (core/framework/op_roles.h),
// its attributes and its shapes.

#pragma once

#include <array>
#include <optional>
#include <string>

#include "runnel/compiler/builder.h"

namespace runnel::passes {

// What LoopOf gives for a cast, which has no row in the table.
inline constexpr std::string_view kCastLoop = "Cast";

// The row of kernels/simd's table of loops that applies the op. Empty for ScalarOp::kNone.
std::string_view LoopFor(ScalarOp op);

// The row that computes the node from inputs that broadcast; for an AddN, the row that adds two of
// them. Empty if the node is not elementwise, or can fail.
std::string_view LoopOf(const Node& node);

// The shape under which an input of such a node broadcasts.
Shape OperandShape(const Node& node, int input);

// A reduction of the first input, which is float.
struct Reduction {
  ScalarOp fold;
  // The input's shape, with 1 on the axes that are reduced.
  Shape kept;
  bool is_mean;
};
std::optional<Reduction> ReductionOf(const Node& node);

// Whether it is a convolution that is not depthwise, or a gradient of one.
bool IsConvolution(const Node& node);
// The same, in two dimensions.
bool IsPlanarConvolution(const Node& node);

// The two inputs that a matmul or a convolution of floats, or a gradient of one, multiplies.
std::optional<std::array<int, 2>> FactorsOf(const Node& node);

// A matmul of the first two inputs in Einstein's notation, with a label for each dimension: "mk",
// "kn" and "mn" for MatMul. No label stands twice in one term.
struct Labels {
  std::string a;
  std::string b;
  std::string c;
};
std::optional<Labels> LabelsOf(const Node& node);
// Those of a node that multiplies the last two dimensions, and broadcasts the others.
Labels BatchLabelsOf(const Node& node, bool flips_a = false, bool flips_b = false);

// Which of its operands a node of the role kMatMul or kBatchMatMul transposes.
std::array<bool, 2> FlipsOf(const Node& node);

}  // namespace runnel::passes
