// Adds the nodes that a pass makes. Failures are thrown as StatusError.

#pragma once

#include "runnel/core/framework/fused_op_params.h"
#include "runnel/core/graph/graph.h"

namespace runnel::passes {

using Values = std::vector<Endpoint>;
using Nodes = std::vector<const Node*>;
using Integers = std::vector<int64_t>;

// Its nodes have the name and the location of the one that they come from.
class Builder {
 public:
  Builder(Graph& graph, const Node& origin) : graph_(graph), origin_(*origin.def) {}

  // Attributes that the inputs settle need not be given.
  const Node* AddNode(std::string_view op, Values inputs, Attrs attrs = {},
                      Nodes controls = {}) const;
  Endpoint Add(std::string_view op, Values inputs, Attrs attrs = {}) const {
    return {AddNode(op, std::move(inputs), std::move(attrs))};
  }
  // The origin's op, with other inputs or attributes.
  const Node* AddLike(Values inputs, const Attrs& changes = {}, Nodes controls = {}) const;
  const Node* AddFused(std::string_view op, Values inputs,
                       std::shared_ptr<const FusedOpParams> params, Nodes controls = {}) const;

  Endpoint Constant(const Tensor& value) const { return graph_.AddConstant(origin_.name, value); }
  Endpoint Vector(std::span<const int64_t> numbers) const;
  // The value itself if it has that shape.
  Endpoint Reshape(Endpoint value, const Shape& shape) const;

 private:
  Graph& graph_;
  const NodeDef& origin_;
};

}  // namespace runnel::passes
