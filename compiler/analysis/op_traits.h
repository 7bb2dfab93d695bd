// What fusion needs to know of an op. An op that is described here takes part in every pass.

#pragma once

#include <optional>
#include <string>

#include "runnel/compiler/builder.h"

namespace runnel::passes {

// The row of the table of loops that computes the node from inputs that broadcast. It is "Cast" or
// "AddN" for those two, and empty if the node is not elementwise, or can fail.
std::string_view LoopOf(const Node& node);

// The shape under which an input of such a node broadcasts.
Shape OperandShape(const Node& node, int input);

// A reduction of the first input, which is float.
struct Reduction {
  std::string_view loop;
  // The input's shape, with 1 on the axes that are reduced.
  Shape kept;
  bool is_mean;
};
std::optional<Reduction> ReductionOf(const Node& node);

// The two inputs that a product or a convolution of floats, or a gradient of one, multiplies.
std::optional<std::array<int, 2>> FactorsOf(const Node& node);

// A product of the first two inputs in Einstein's notation. No label stands twice in one term.
struct Labels {
  std::string a;
  std::string b;
  std::string c;
};
std::optional<Labels> LabelsOf(const Node& node);

// Set on a product whose factors a plugin may round to bfloat16.
inline constexpr std::string_view kBfloat16Attr = "_bfloat16";

}  // namespace runnel::passes
