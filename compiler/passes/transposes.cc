// Convolutions have their channels last, so a network that has them first has two transposes around
// each. This runs the ops between them with the channels last too, and the transposes cancel:
//
//   Transpose(ConcatV2(Transpose(a), Transpose(b), 1))   becomes   ConcatV2(a, b, 3)
//
// A sweep backwards notes the order of axes in which each value is wanted. One forwards gives each
// node the order that leaves the fewest elements to transpose. What lies between matmuls is left
// alone, since they read transposes in place.

#include <algorithm>

#include "runnel/compiler/analysis/axis_orders.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

bool SlidesWindow(const Node* node) { return node->op().algebra.slides_window; }

bool IsTranspose(const Node& node) { return node.Is(OpRole::kTranspose) && IsPureAndStatic(node); }

// By node id: whether a path without a matmul leads to a window, or from one.
std::vector<bool> NearWindows(const Uses& uses) {
  const auto is_matmul = [](const Node& node) {
    return (FactorsOf(node) && !IsConvolution(node)) || node.Is(OpRole::kIntegerMatMul);
  };
  std::vector<bool> follows(uses.num_ids());
  for (const Node* node : uses.nodes()) {
    follows[node->id] =
        SlidesWindow(node) ||
        (!is_matmul(*node) && std::ranges::any_of(node->inputs, [&](Endpoint input) {
          return static_cast<bool>(follows[input.node->id]);
        }));
  }
  std::vector<bool> precedes(uses.num_ids());
  for (size_t i = uses.nodes().size(); i-- > 0;) {
    const Node* node = uses.nodes()[i];
    if (!SlidesWindow(node) && (!precedes[node->id] || is_matmul(*node))) continue;
    follows[node->id] = true;
    for (const Endpoint input : node->inputs) precedes[input.node->id] = true;
  }
  return follows;
}

// In elements, with some for the step itself.
int64_t CostOfReordering(const Shape& shape, const Order& from, const Order& to) {
  constexpr int64_t kPerStep = 256;
  return IsSameLayout(shape, from, to) ? 0 : shape.num_elements() + kPerStep;
}

// The order in which a value of the new graph is at hand, under that shape.
Order OrderAtHand(Endpoint value, const Shape& shape) {
  const bool is_transposed = IsTranspose(*value.node) && value.info().shape == shape;
  return is_transposed ? Inverse(OrderOf(*value.node)) : PlainOrder(shape.rank());
}

// Two in a row are one. Those that move nothing are left for Simplify to drop.
Endpoint Transposed(const Builder& builder, Endpoint value, Order order) {
  if (IsTranspose(*value.node)) {
    order = Permuted(OrderOf(*value.node), order);
    value = value.node->inputs[0];
  }
  if (std::ranges::is_sorted(order)) return value;
  return builder.Add("Transpose", {value, builder.Vector(order)});
}

// What a broadcast to that shape repeats, with the same rank. None for any other value.
std::optional<Shape> RepeatedShape(Endpoint value, const Shape& shape) {
  const Node& node = *value.node;
  if (!node.Is(OpRole::kBroadcast) || !IsPureAndStatic(node) || value.info().shape != shape)
    return std::nullopt;
  return WithRank(node.inputs[0].info().shape, shape.rank());
}

// These two take a value of the new graph under `shape`. A broadcast is made again in the order.
int64_t CostOfInput(Endpoint value, const Shape& shape, const Order& order) {
  return CostOfReordering(RepeatedShape(value, shape).value_or(shape), OrderAtHand(value, shape),
                          order);
}

Endpoint InputInOrder(const Builder& builder, Endpoint value, const Shape& shape,
                      const Order& order) {
  const std::optional<Shape> repeated = RepeatedShape(value, shape);
  if (!repeated) return Transposed(builder, builder.Reshape(value, shape), order);
  const Endpoint source =
      Transposed(builder, builder.Reshape(value.node->inputs[0], *repeated), order);
  return builder.Add("BroadcastTo", {source, builder.Vector(Permuted(shape.dims(), order))});
}

// What the users of a value would like.
struct Wish {
  // Otherwise they need the plain order.
  bool is_made = false;
  // Empty if any will do, as for a reduction.
  Order order = {};
};

class TransposeSinker {
 public:
  explicit TransposeSinker(const FunctionBody& function)
      : uses_(function),
        rewriter_(function),
        wishes_(uses_.num_values()),
        aligned_(uses_.num_ids()) {}

  // None if every node keeps its order.
  std::optional<FunctionBody> Run() {
    const std::vector<bool> is_near = NearWindows(uses_);
    for (size_t i = uses_.nodes().size(); i-- > 0;) {
      const Node& node = *uses_.nodes()[i];
      if (is_near[node.id] && uses_.IsFree(node)) PassWishesOn(node);
    }
    bool has_changed = false;
    for (const Node* node : uses_.nodes()) {
      rewriter_.Keep(*node);
      if (node->Is(OpRole::kTranspose) && uses_.IsFree(*node)) {
        // Spelt as the new ones are, so that equal ones merge.
        const Builder builder(*rewriter_.graph(), *node);
        rewriter_.Replace({node},
                          Transposed(builder, rewriter_.Map(node->inputs[0]), OrderOf(*node)));
      } else if (const std::optional<AlignedAxes>& aligned = aligned_[node->id]) {
        const std::optional<Order> order = BetterOrder(*node, *aligned);
        if (order) Reorder(*node, *aligned, *order);
        has_changed |= order.has_value();
      }
    }
    return has_changed ? std::optional(rewriter_.Finish()) : std::nullopt;
  }

 private:
  const Wish& WishFor(Endpoint value) const { return wishes_[uses_.IndexOf(value)]; }

  void MakeWish(Endpoint value, Order order) {
    Wish& wish = wishes_[uses_.IndexOf(value)];
    wish.is_made = true;
    if (!order.empty()) wish.order = std::move(order);
  }

  // That for one of its outputs, as an order of its aligned axes.
  Wish WishOf(const Node& node, const AlignedAxes& aligned) const {
    Wish wish;
    for (int i = 0; i < node.num_outputs() && wish.order.empty(); ++i) {
      const Wish& own = WishFor({&node, i});
      wish.is_made |= own.is_made;
      if (own.order.empty()) continue;
      wish.order =
          OrderAfterReshape(own.order, node.outputs[i].shape, aligned.outputs[i]).value_or(Order());
    }
    return wish;
  }

  void PassWishesOn(const Node& node) {
    if (node.Is(OpRole::kTranspose)) {
      const Order& next = WishFor({&node}).order;
      MakeWish(node.inputs[0], next.empty() ? OrderOf(node) : Permuted(OrderOf(node), next));
      return;
    }
    std::optional<AlignedAxes> aligned = AlignedAxesOf(node);
    if (!aligned || aligned->rank() < 2 || aligned->inputs.empty()) return;
    Wish wish = WishOf(node, *aligned);
    const bool takes_part = node.op().algebra.is_subscript || node.num_outputs() > 1;
    // Many parts may be taken of one value, which is better transposed once.
    if (takes_part && !wish.is_made) return;
    if (!takes_part && aligned->outputs[0].num_elements() < aligned->inputs[0].shape.num_elements())
      wish = {.is_made = true};
    for (const auto& [index, shape] : aligned->inputs) {
      if (wish.is_made && node.inputs[index].info().shape == shape)
        MakeWish(node.inputs[index], wish.order);
    }
    aligned_[node.id] = std::move(aligned);
  }

  // None if an output would have no order.
  std::optional<int64_t> CostIn(const Order& order, const Node& node,
                                const AlignedAxes& aligned) const {
    int64_t cost = 0;
    for (const auto& [index, shape] : aligned.inputs)
      cost += CostOfInput(rewriter_.Map(node.inputs[index]), shape, order);
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Shape& shape = node.outputs[i].shape;
      const std::optional<Order> own = OrderAfterReshape(order, aligned.outputs[i], shape);
      if (!own) return std::nullopt;
      const Wish& wish = WishFor({&node, i});
      if (wish.is_made && wish.order.empty()) continue;
      cost += CostOfReordering(shape, *own, wish.is_made ? wish.order : PlainOrder(shape.rank()));
    }
    return cost;
  }

  // That of its largest transposed input or that of its users, if it beats the plain one.
  std::optional<Order> BetterOrder(const Node& node, const AlignedAxes& aligned) const {
    Order offered;
    for (int64_t largest = 0; const auto& [index, shape] : aligned.inputs) {
      const Endpoint input = rewriter_.Map(node.inputs[index]);
      if (!IsTranspose(*input.node) || shape.num_elements() <= largest) continue;
      largest = shape.num_elements();
      offered = OrderAtHand(input, shape);
    }
    std::optional<Order> best;
    std::optional<int64_t> least;
    for (const Order& order : {WishOf(node, aligned).order, offered}) {
      if (std::ranges::is_sorted(order)) continue;
      if (!least) least = CostIn(PlainOrder(aligned.rank()), node, aligned);
      const std::optional<int64_t> cost = CostIn(order, node, aligned);
      if (!cost || cost >= least) continue;
      least = cost;
      best = order;
    }
    return best;
  }

  void Reorder(const Node& node, const AlignedAxes& aligned, const Order& order) {
    const Builder builder(*rewriter_.graph(), node);
    Values inputs = rewriter_.Map(node.inputs);
    for (const auto& [index, shape] : aligned.inputs)
      inputs[index] = InputInOrder(builder, inputs[index], shape, order);
    Values outputs = AddInOrder(*rewriter_.graph(), node, std::move(inputs), order);
    for (int i = 0; i < node.num_outputs(); ++i) {
      const Shape& shape = node.outputs[i].shape;
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): CostIn found that there is one.
      const Order own = *OrderAfterReshape(order, aligned.outputs[i], shape);
      outputs[i] =
          Transposed(builder, builder.Reshape(outputs[i], Permuted(shape, own)), Inverse(own));
      RUNNEL_DCHECK(outputs[i].info().shape == shape);
    }
    rewriter_.Replace(node, outputs);
  }

  const Uses uses_;
  Rewriter rewriter_;
  std::vector<Wish> wishes_;
  // By node id, for those that may take another order.
  std::vector<std::optional<AlignedAxes>> aligned_;
};

}  // namespace

FunctionBody SinkTransposes(const FunctionBody& function, const PassContext& context) {
  const Nodes nodes = LiveNodes(function);
  if (std::ranges::none_of(nodes, SlidesWindow) ||
      std::ranges::none_of(nodes, [](const Node* node) { return IsTranspose(*node); }))
    return function;
  const std::optional<FunctionBody> sunk = TransposeSinker(function).Run();
  return sunk ? Simplify(*sunk, context) : function;
}

}  // namespace runnel::passes
