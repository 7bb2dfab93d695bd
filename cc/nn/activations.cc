#include "runnel/cc/nn/activations.h"

#include <numbers>

#include "runnel/cc/nn/checks.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::nn {
namespace {

// The op checks its own type, under the same name.
Output AnyInput(const Scope& s, std::string_view callee, const Output& x) {
  return internal::Checked(s, callee, "input", x, {.elements = internal::Elements::kAny});
}

}  // namespace

Output Relu(const Scope& s, const Output& x) { return ops::Relu(s, AnyInput(s, "Relu", x)); }
Output Tanh(const Scope& s, const Output& x) { return ops::Tanh(s, AnyInput(s, "Tanh", x)); }
Output Sigmoid(const Scope& s, const Output& x) {
  return ops::Sigmoid(s, AnyInput(s, "Sigmoid", x));
}
Output Softmax(const Scope& s, const Output& x) {
  return ops::Softmax(s, AnyInput(s, "Softmax", x));
}

Output Silu(const Scope& s, const Output& x) {
  return ops::Mul(s, x, ops::Sigmoid(s, internal::Checked(s, "Silu", "input", x, {})));
}

Output Gelu(const Scope& s, const Output& x) {
  const internal::UsingScope operators(s);
  if (Output checked = internal::Checked(s, "Gelu", "input", x, {}); !checked.ok()) return checked;
  return x * (ops::Erf(s, x * (std::numbers::sqrt2 / 2)) * 0.5 + 0.5);
}

Output Flatten(const Scope& s, const Output& x) {
  Output checked = internal::Checked(
      s, "Flatten", "input", x,
      {.layout = "[batch, ...]", .min_rank = 1, .elements = internal::Elements::kAny});
  if (!checked.ok()) return checked;
  const Shape shape = x.shape();
  const int64_t size =
      shape.rank() > 0 ? SubShape(shape, 1, shape.rank()).num_elements() : kUnknownDim;
  if (size > 0) return ops::Reshape(s, x, {int64_t{-1}, size});
  const internal::UsingScope operators(s);
  return ops::Reshape(s, x,
                      ops::Pack(s, {internal::SizeOf(s, x, 0),
                                    ops::Prod(s, ops::Shape(s, x)[Slice{.begin = 1}], 0)}));
}

Output GlobalAveragePool(const Scope& s, const Output& x) {
  Output checked = internal::Checked(s, "GlobalAveragePool", "input", x,
                                     {.layout = "[batch, ..., channels]", .min_rank = 2});
  if (!checked.ok()) return checked;
  std::vector<int32_t> axes;
  for (int axis = 1; axis < x.shape().rank() - 1; ++axis) axes.push_back(axis);
  if (x.shape().has_rank()) return ops::Mean(s, x, axes);
  return ops::Mean(s, x, ops::Range(s, 1, ops::Sub(s, ops::Rank(s, x), 1), 1));
}

}  // namespace runnel::nn
