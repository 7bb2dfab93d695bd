// Has narrow types computed in wider ones, so that kernels are compiled for few. Half and bfloat16
// become float, the 8- and 16-bit integers become int32, and uint32 becomes int64.
//
// Small tensors are cast whole, which lets the casts fuse. Large ones, and those whose size is not
// known yet, are widened a part at a time if the op allows.

#pragma once

#include "runnel/core/framework/fused_op_params.h"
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

// Of _Piecewise. It is also the node that that stands for, whose inputs may have any shapes.
struct PiecewiseParams : FusedOpParams, NodeDef {
  explicit PiecewiseParams(const NodeDef& narrow) : NodeDef(narrow) { parts = {op->name}; }

  std::string ToString() const override;
};

// Null unless the node is a _Piecewise.
inline std::shared_ptr<const NodeDef> NarrowNodeOf(const NodeDef& node) {
  return std::dynamic_pointer_cast<const PiecewiseParams>(node.params);
}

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
