// Rewrites that give the same results, bit for bit, with fewer or cheaper steps. Each rule looks at
// a node whose inputs are simplified already, and gives a value to stand for it, or nothing. A rule
// simplifies the transposes that it adds, so one sweep in order is enough.

#include <algorithm>
#include <numeric>

#include "runnel/compiler/analysis/axis_orders.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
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
bool Is(Endpoint value, OpRole role) {
  return value.node->Is(role) && IsPureAndStatic(*value.node);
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

Endpoint Transposed(Graph& graph, const Node& origin, Endpoint value, const Integers& order) {
  const Builder builder(graph, origin);
  return Simplest(graph, builder.Add("Transpose", {value, builder.Vector(order)}));
}

// Views of views, and ops that leave every element where it is.
Simpler DropCopy(Graph& graph, const Node& node) {
  const std::optional<int> preserved = node.op().algebra.preserved_input;
  if (node.Is(OpRole::kReshape) && !node.inputs[0].node->op().Has(OpTrait::kView) &&
      ShapeOf(node.inputs[0]) != node.outputs[0].shape)
    return std::nullopt;
  const int input = std::max(RearrangedInput(node), preserved.value_or(0));
  const Endpoint source = node.inputs[input];
  if (SizeOf(source) != SizeOf({&node}) || source.info().dtype != node.outputs[0].dtype)
    return std::nullopt;
  // A list or a handle has more to its type than a Reshape hands on.
  if (!IsTriviallyCopyable(source.info().dtype))
    return node.Is(OpRole::kIdentity) ? Simpler(source) : std::nullopt;
  if (RearrangedInput(node) >= 0) {
    const std::optional<StridedView> view = ViewOfOutput({&node}, StridedView::Dense(source));
    return view && view->IsContiguous() ? Simpler(Viewed(graph, node, source)) : std::nullopt;
  }
  if (preserved.has_value() || (node.Is(OpRole::kAddN) && node.inputs.size() == 1))
    return Viewed(graph, node, source);
  return std::nullopt;
}

// x * 1, x / 1, x - 0, and among integers x + 0. For floats, adding 0 would turn -0 into 0.
Simpler DropNeutralOperand(Graph& graph, const Node& node) {
  const OpAlgebra& algebra = node.op().algebra;
  const std::optional<int> neutral = algebra.neutral_operand;
  const bool adds = algebra.scalar_op == ScalarOp::kAdd;
  if (!neutral.has_value() || (adds && !IsInteger(node.outputs[0].dtype))) return std::nullopt;
  const double number = *neutral;
  const bool commutes = adds || algebra.scalar_op == ScalarOp::kMultiply;
  for (int other = commutes ? 0 : 1; other < 2; ++other) {
    if (IsNumber(node.inputs[other], number)) return Viewed(graph, node, node.inputs[1 - other]);
  }
  return std::nullopt;
}

// -(-x) and Pack(Unpack(x)) are x, and two transposes are one.
Simpler CancelInverse(Graph& graph, const Node& node) {
  const Node& inner = *node.inputs[0].node;
  if (node.op().algebra.is_involution && &inner.op() == &node.op() && IsPureAndStatic(inner))
    return inner.inputs[0];
  if (node.Is(OpRole::kStack) && Is({&inner}, OpRole::kUnstack) &&
      node.inputs == OutputsOf(inner) &&
      node.def->attrs.Get<int64_t>("axis") == inner.def->attrs.Get<int64_t>("axis"))
    return inner.inputs[0];
  if (!node.Is(OpRole::kTranspose) || !Is({&inner}, OpRole::kTranspose)) return std::nullopt;
  return Transposed(graph, node, inner.inputs[0], Permuted(OrderOf(inner), OrderOf(node)));
}

// Two transposes, each followed by a reshape, may be one. PyTorch's exports of attention transpose
// the keys so.
Simpler JoinAcrossReshapes(Graph& graph, const Node& node) {
  const Endpoint outer = node.inputs[0];
  if (!node.Is(OpRole::kReshape) || !Is(outer, OpRole::kTranspose)) return std::nullopt;
  const Endpoint inner = BehindViews(outer.node->inputs[0]);
  if (!Is(inner, OpRole::kTranspose)) return std::nullopt;
  const Shape& shape = node.outputs[0].shape;
  const std::optional<Order> last =
      OrderAfterReshape(Inverse(OrderOf(*outer.node)), ShapeOf(outer), shape);
  if (!last) return std::nullopt;
  const std::optional<Order> first =
      OrderAfterReshape(Inverse(OrderOf(*inner.node)), ShapeOf(inner), Permuted(shape, *last));
  if (!first) return std::nullopt;
  const Order order = Permuted(*last, *first);
  const Endpoint source =
      Builder(graph, node).Reshape(BehindViews(inner.node->inputs[0]), Permuted(shape, order));
  return Transposed(graph, node, source, Inverse(order));
}

// f(transpose(x)) is transpose(f(x)). Transposes that move towards each other cancel.
Simpler SinkTranspose(Graph& graph, const Node& node) {
  const Shape& shape = node.outputs[0].shape;
  const auto is_transposed = [&](Endpoint input) {
    return Is(input, OpRole::kTranspose) && ShapeOf(input) == shape;
  };
  const auto first = std::ranges::find_if(node.inputs, is_transposed);
  if (first == node.inputs.end() || LoopOf(node).empty()) return std::nullopt;
  const Integers order = OrderOf(*first->node);
  // The other inputs are transposed back, which must cost little.
  constexpr int64_t kMuchSmaller = 4;
  for (const Endpoint input : node.inputs) {
    if (is_transposed(input) ? OrderOf(*input.node) != order
                             : kMuchSmaller * SizeOf(input) > shape.num_elements())
      return std::nullopt;
  }
  const Order back = Inverse(order);
  Values operands;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Shape own = OperandShape(node, i);
    const Endpoint full_rank =
        Builder(graph, node).Reshape(node.inputs[i], WithRank(own, shape.rank()));
    operands.push_back(own.rank() == 0 ? node.inputs[i] : Transposed(graph, node, full_rank, back));
  }
  return Transposed(graph, node, AddElementwise(graph, node, operands), order);
}

// f(broadcast(x)) is broadcast(f(x)), as in the gradient of a mean.
Simpler SinkBroadcast(Graph& graph, const Node& node) {
  const Endpoint spread = node.inputs[0];
  const auto is_scalar = [](Endpoint input) { return ShapeOf(input).rank() == 0; };
  if (!Is(spread, OpRole::kBroadcast) ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_scalar) || LoopOf(node).empty() ||
      ShapeOf(spread).rank() == 0)
    return std::nullopt;
  Values operands = node.inputs;
  operands[0] = spread.node->inputs[0];
  return Builder(graph, node)
      .Add("BroadcastTo", {AddElementwise(graph, node, operands), spread.node->inputs[1]});
}

// Whether it is max(x, 0).
bool IsRectified(Endpoint value) {
  const OpAlgebra& algebra = value.node->op().algebra;
  return algebra.clamp_low == 0.0F && !algebra.clamp_high && IsPureAndStatic(*value.node);
}

// Conv2D(Pad(x)) is a Conv2D with explicit padding. A pool ignores its own padding, which is the
// same as zeros if nothing is negative, and each window holds a pixel.
Simpler PadInWindow(Graph& graph, const Node& node) {
  const bool pools = node.Is(OpRole::kMaxPool);
  const bool convolves = node.Is(OpRole::kDepthwiseConvolution) ||
                         (node.Is(OpRole::kConvolution) && IsPlanarConvolution(node));
  if ((!pools && !convolves) || !Is(node.inputs[0], OpRole::kZeroPad) ||
      node.def->attrs.Get<std::string>("padding") != "VALID")
    return std::nullopt;
  Values inputs = node.inputs;
  inputs[0] = node.inputs[0].node->inputs[0];
  const Integers margins = IntegersAt(*node.inputs[0].node, 1);
  // A window cannot pad the batch or the channels.
  if (margins[0] + margins[1] + margins[6] + margins[7] != 0) return std::nullopt;
  if (pools) {
    const auto& size = node.def->attrs.Get<Integers>("ksize");
    if (!IsRectified(inputs[0]) || std::ranges::max(margins) >= std::min(size[1], size[2]))
      return std::nullopt;
  }
  return Endpoint{Builder(graph, node)
                      .AddLike(inputs, {{"padding", "EXPLICIT"}, {"explicit_paddings", margins}})};
}

// A sum over no axes. Its list of axes is empty, so IsPureAndStatic hides it from the rules.
bool ReducesNothing(const Node& node) {
  return node.Is(OpRole::kReduction) && node.op().algebra.scalar_op == ScalarOp::kAdd &&
         !node.awaits_values && node.control_inputs.empty() && SizeOf(node.inputs[1]) == 0 &&
         SizeOf(node.inputs[0]) > 0;
}

Endpoint Simplest(Graph& graph, Endpoint value) {
  const Node& node = *value.node;
  if (ReducesNothing(node)) return node.inputs[0];
  if (node.num_outputs() != 1 || node.inputs.empty() || !IsPureAndStatic(node)) return value;
  for (const auto rule : {DropCopy, DropNeutralOperand, CancelInverse, JoinAcrossReshapes,
                          SinkTranspose, SinkBroadcast, PadInWindow}) {
    if (const Simpler simpler = rule(graph, node)) {
      const Endpoint result = *simpler;
      RUNNEL_DCHECK(result.info().dtype == value.info().dtype &&
                    ShapeOf(result).IsCompatibleWith(ShapeOf(value)));
      return result;
    }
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
