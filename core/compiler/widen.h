// Has narrow types computed in wider ones, so that kernels are compiled for few. Half and bfloat16
// become float, the 8- and 16-bit integers become int32, and uint32 becomes int64.
//
// Small tensors are cast whole, which lets the casts fuse. Large ones, and those whose size is not
// known yet, are widened a part at a time if the op allows.

#pragma once

#include "runnel/core/framework/recipe.h"
#include "runnel/core/graph/graph.h"

namespace runnel {

// The type itself unless it is narrow.
DType Wider(DType dtype);

// How an op takes large tensors of a narrow type T.
enum class Widening {
  // Its kernel converts as it reads.
  kInKernel,
  // A _Piecewise node runs it on one piece of its operands after another.
  kPiecewise,
};

struct WideningRegistration {
  WideningRegistration(std::string_view op, Widening widening);
};

// Of _Piecewise, which has the inputs and outputs of the node that it stands for, in any shapes.
struct PiecewiseRecipe : Recipe {
  std::string ToString() const override;

  std::shared_ptr<const NodeDef> narrow;
};

// Whether all its tensors are known to be so small that a wider copy does not matter.
bool IsSmallEnoughToWiden(const Node& node);

// Whether the op has the trait kWidened, and the node a type that its kernel does not take.
bool IsNarrow(const Node& node);

// Adds what computes the outputs of `node`, which is in `graph`, and returns those.
StatusOr<std::vector<Endpoint>> Widen(Graph& graph, const Node& node);

// The same for any size: a wider copy of the node, with casts around it. The copy keeps what T was
// in the attribute kNarrowTypeAttr.
StatusOr<std::vector<Endpoint>> WidenWhole(Graph& graph, const Node& node);

}  // namespace runnel
