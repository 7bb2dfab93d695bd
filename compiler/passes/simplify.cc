// Rewrites that give the same results, bit for bit, with fewer or cheaper steps.

#include <algorithm>
#include <numeric>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

using Simpler = std::optional<Endpoint>;

Endpoint Simplest(Graph& graph, Endpoint value);

const Shape& ShapeOf(Endpoint value) { return value.info().shape; }
int64_t SizeOf(Endpoint value) { return ShapeOf(value).num_elements(); }
bool Is(Endpoint value, std::string_view op) {
  return value.node->op().name == op && IsPureAndStatic(*value.node);
}
Integers IntegersAt(const Node& node, int input) {
  return IntegersOf(node.inputs[input].info().constant);
}

bool IsNumber(Endpoint value, double number) {
  const Tensor& constant = value.info().constant;
  return constant.num_elements() == 1 &&
         SameBits(constant, *Tensor::Scalar(number).ConvertTo(constant.dtype()));
}

Endpoint Viewed(Graph& graph, const Node& node, Endpoint value) {
  return Builder(graph, node).Reshape(BehindViews(value), node.outputs[0].shape);
}

Integers OrderOf(const Node& transpose) {
  Integers order = IntegersAt(transpose, 1);
  for (int64_t& axis : order) axis = *ResolveAxis(axis, static_cast<int>(order.size()));
  return order;
}

Endpoint Transposed(Graph& graph, const Node& origin, Endpoint value, const Integers& order) {
  const Builder builder(graph, origin);
  return Simplest(graph, builder.Add("Transpose", {value, builder.Vector(order)}));
}

// Views of views, and ops that leave every element where it is.
Simpler DropCopy(Graph& graph, const Node& node) {
  const std::string& op = node.op().name;
  if (op == "Reshape" && !node.inputs[0].node->op().Has(OpTrait::kView) &&
      ShapeOf(node.inputs[0]) != node.outputs[0].shape)
    return std::nullopt;
  const int input = std::max(RearrangedInput(node), op == "Concat" ? 1 : 0);
  const Endpoint source = node.inputs[input];
  if (SizeOf(source) != SizeOf({&node}) || source.info().dtype != node.outputs[0].dtype)
    return std::nullopt;
  // A list or a handle has more to its type than a Reshape hands on.
  if (!IsTriviallyCopyable(source.info().dtype))
    return op == "Identity" ? Simpler(source) : std::nullopt;
  if (RearrangedInput(node) >= 0) {
    const std::optional<Layout> layout = LayoutOfOutput({&node}, Layout::Dense(source));
    return layout && layout->IsContiguous() ? Simpler(Viewed(graph, node, source)) : std::nullopt;
  }
  constexpr std::array<std::string_view, 13> kOps = {"Cast", "Sum",    "Mean",    "Max", "Min",
                                                     "Prod", "All",    "Any",     "Pad", "PadV2",
                                                     "Pack", "Concat", "ConcatV2"};
  if (std::ranges::count(kOps, op) > 0 || (op == "AddN" && node.inputs.size() == 1))
    return Viewed(graph, node, source);
  return std::nullopt;
}

// Adding 0 would turn -0 into 0.
Simpler DropNeutralOperand(Graph& graph, const Node& node) {
  const std::string& op = node.op().name;
  const bool multiplies = op == "Mul" || op == "RealDiv";
  if (!multiplies && op != "Sub" && !(op == "AddV2" && IsInteger(node.outputs[0].dtype)))
    return std::nullopt;
  for (int other = op == "Mul" || op == "AddV2" ? 0 : 1; other < 2; ++other) {
    if (IsNumber(node.inputs[other], multiplies ? 1 : 0))
      return Viewed(graph, node, node.inputs[1 - other]);
  }
  return std::nullopt;
}

Simpler CancelInverse(Graph& graph, const Node& node) {
  const std::string& op = node.op().name;
  const Node& inner = *node.inputs[0].node;
  if ((op == "Neg" || op == "LogicalNot") && Is({&inner}, op)) return inner.inputs[0];
  if (op == "Pack" && Is({&inner}, "Unpack") && node.inputs == OutputsOf(inner) &&
      node.def->attrs.Get<int64_t>("axis") == inner.def->attrs.Get<int64_t>("axis"))
    return inner.inputs[0];
  if (op != "Transpose" || !Is({&inner}, op)) return std::nullopt;
  const Integers first = OrderOf(inner);
  Integers order = OrderOf(node);
  for (int64_t& axis : order) axis = first[axis];
  return Transposed(graph, node, inner.inputs[0], order);
}

// The node's op on other inputs, which broadcast as they are.
Endpoint OfOperands(Graph& graph, const Node& node, Values operands) {
  const Builder builder(graph, node);
  const std::string& op = node.op().name;
  return op == "BiasAdd" || op == "Select" ? builder.Add(LoopOf(node), std::move(operands))
                                           : Endpoint{builder.AddLike(std::move(operands))};
}

// f(transpose(x)) is transpose(f(x)). Transposes that move towards each other cancel.
Simpler SinkTranspose(Graph& graph, const Node& node) {
  const Shape& shape = node.outputs[0].shape;
  const auto is_transposed = [&](Endpoint input) {
    return Is(input, "Transpose") && ShapeOf(input) == shape;
  };
  const auto first = std::ranges::find_if(node.inputs, is_transposed);
  if (first == node.inputs.end() || LoopOf(node).empty()) return std::nullopt;
  const Integers order = OrderOf(*first->node);
  constexpr int64_t kMuchSmaller = 4;
  for (const Endpoint input : node.inputs) {
    if (is_transposed(input) ? OrderOf(*input.node) != order
                             : kMuchSmaller * SizeOf(input) > shape.num_elements())
      return std::nullopt;
  }
  Integers back(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  Values operands;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Shape own = OperandShape(node, i);
    const Endpoint full_rank =
        Builder(graph, node)
            .Reshape(node.inputs[i],
                     ConcatShapes(Shape(Integers(shape.rank() - own.rank(), 1)), own));
    operands.push_back(own.rank() == 0 ? node.inputs[i] : Transposed(graph, node, full_rank, back));
  }
  return Transposed(graph, node, OfOperands(graph, node, operands), order);
}

// f(broadcast(x)) is broadcast(f(x)), as in the gradient of a mean.
Simpler SinkBroadcast(Graph& graph, const Node& node) {
  const Endpoint spread = node.inputs[0];
  const auto is_scalar = [](Endpoint input) { return ShapeOf(input).rank() == 0; };
  if (!Is(spread, "BroadcastTo") ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_scalar) || LoopOf(node).empty() ||
      ShapeOf(spread).rank() == 0)
    return std::nullopt;
  Values operands = node.inputs;
  operands[0] = spread.node->inputs[0];
  return Builder(graph, node)
      .Add("BroadcastTo", {OfOperands(graph, node, operands), spread.node->inputs[1]});
}

// A pool ignores its own padding, which is the same as zeros if nothing is negative.
Simpler PadInWindow(Graph& graph, const Node& node) {
  const std::string& op = node.op().name;
  const bool pools = op == "MaxPool";
  if ((op != "Conv2D" && op != "DepthwiseConv2dNative" && !pools) || !Is(node.inputs[0], "Pad") ||
      node.def->attrs.Get<std::string>("padding") != "VALID")
    return std::nullopt;
  Values inputs = node.inputs;
  inputs[0] = node.inputs[0].node->inputs[0];
  const Integers margins = IntegersAt(*node.inputs[0].node, 1);
  if (margins[0] + margins[1] + margins[6] + margins[7] != 0) return std::nullopt;
  if (pools) {
    const auto& size = node.def->attrs.Get<Integers>("ksize");
    if (!Is(inputs[0], "Relu") || std::ranges::max(margins) >= std::min(size[1], size[2]))
      return std::nullopt;
  }
  return Endpoint{Builder(graph, node)
                      .AddLike(inputs, {{"padding", "EXPLICIT"}, {"explicit_paddings", margins}})};
}

// A reduction over no axes has an empty input, so it does not count as plain.
bool ReducesNothing(const Node& node) {
  return node.op().name == "Sum" && !node.awaits_values && node.control_inputs.empty() &&
         SizeOf(node.inputs[1]) == 0 && SizeOf(node.inputs[0]) > 0;
}

Endpoint Simplest(Graph& graph, Endpoint value) {
  const Node& node = *value.node;
  if (ReducesNothing(node)) return node.inputs[0];
  if (node.num_outputs() != 1 || node.inputs.empty() || !IsPureAndStatic(node)) return value;
  for (const auto rule :
       {DropCopy, DropNeutralOperand, CancelInverse, SinkTranspose, SinkBroadcast, PadInWindow}) {
    if (const Simpler simpler = rule(graph, node)) return *simpler;
  }
  return value;
}

}  // namespace

FunctionBody Simplify(const FunctionBody& function, const PassContext& /*context*/) {
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function)) {
    const Node* copy = rewriter.Keep(*node);
    if (node->num_outputs() == 1) rewriter.Replace({node}, Simplest(*rewriter.graph(), {copy}));
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
