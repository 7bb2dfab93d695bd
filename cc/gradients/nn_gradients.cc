#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;
using OutputSpan = std::span<const Output>;

// The gradient ops of convolution and pooling have the same attributes as the forward ones.
Output WithSameWindow(const Scope& s, const Operation& forward, std::string_view type,
                      std::initializer_list<Input> inputs) {
  return s.Call(type, inputs, forward.attrs()).output(0);
}

RUNNEL_GRADIENT("Conv2D", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  const Output input = op.input(0);
  const Output filter = op.input(1);
  return {WithSameWindow(s, op, "Conv2DBackpropInput", {ops::Shape(s, input), filter, dy[0]}),
          WithSameWindow(s, op, "Conv2DBackpropFilter", {input, ops::Shape(s, filter), dy[0]})};
});

RUNNEL_GRADIENT("MaxPool", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {WithSameWindow(s, op, "MaxPoolGrad", {op.input(0), op.output(0), dy[0]})};
});

RUNNEL_GRADIENT("AvgPool", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {WithSameWindow(s, op, "AvgPoolGrad", {ops::Shape(s, op.input(0)), dy[0]})};
});

RUNNEL_GRADIENT("BiasAdd", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {dy[0], s.Call("BiasAddGrad", {dy[0]}, op.attrs()).output(0)};
});

// The output is positive where the input is, and using it lets the input's memory go sooner.
RUNNEL_GRADIENT("Relu", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::ReluGrad(s, dy[0], op.output(0))};
});

RUNNEL_GRADIENT("Softmax", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  const Output y = op.output(0);
  const Output along_y = ops::Sum(s, ops::Mul(s, dy[0], y), -1, {.keep_dims = true});
  return {ops::Mul(s, ops::Sub(s, dy[0], along_y), y)};
});

RUNNEL_GRADIENT("L2Loss", [](const Scope& s, const Operation& op, OutputSpan dy) -> Outputs {
  return {ops::Mul(s, op.input(0), dy[0])};
});

Outputs CrossEntropyGrad(const Scope& s, const Operation& op, OutputSpan dy) {
  if (!dy[1].empty()) {
    const Status error(StatusCode::kUnimplemented,
                       "op SparseSoftmaxCrossEntropyWithLogits has no second-order gradient");
    return {s.Fail(error).output(0), {}};
  }
  return {ops::Mul(s, ops::ExpandDims(s, dy[0], -1), op.output(1)), {}};
}
RUNNEL_GRADIENT("SparseSoftmaxCrossEntropyWithLogits", CrossEntropyGrad);

}  // namespace
}  // namespace runnel
