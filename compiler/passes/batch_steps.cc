// Where each slice of a tensor is multiplied by one matrix, as the inputs of an unrolled recurrent
// layer are, multiplies the whole tensor at once, so that the matrix is read once:
//
//   MatMul(Unpack(x)[t], w) for each t   becomes   Unpack(BatchMatMulV2(x, w))[t]

#include <algorithm>

#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

bool MultipliesRows(const Uses& uses, Uses::Use use) {
  return use.node != nullptr && use.input == 0 && use.node->Is(OpRole::kMatMul) &&
         uses.IsFree(*use.node) && !use.node->def->attrs.Get<bool>("transpose_a");
}

// A matmul like `first` for each output of the Unpack, or none.
Nodes SiblingsOf(const Node& first, const Uses& uses) {
  Nodes matmuls;
  for (const Endpoint slice : OutputsOf(*first.inputs[0].node)) {
    const auto* const found = std::ranges::find_if(uses.Of(slice), [&](Uses::Use use) {
      return MultipliesRows(uses, use) && use.node->id >= first.id &&
             use.node->inputs[1] == first.inputs[1] &&
             use.node->def->attrs.Get<bool>("transpose_b") ==
                 first.def->attrs.Get<bool>("transpose_b");
    });
    if (found == uses.Of(slice).end()) return {};
    matmuls.push_back(found->node);
  }
  return matmuls;
}

// Whether it multiplies the first slice or the last, with which a layer begins in either direction.
bool IsStepwise(const Node& node, const Uses& uses) {
  if (!MultipliesRows(uses, {&node, 0})) return false;
  const Node& source = *node.inputs[0].node;
  const int index = node.inputs[0].index;
  return source.Is(OpRole::kUnstack) && source.def->attrs.Get<int64_t>("axis") == 0 &&
         source.num_outputs() > 1 && (index == 0 || index == source.num_outputs() - 1);
}

}  // namespace

FunctionBody BatchSteps(const FunctionBody& function, const PassContext& /*context*/) {
  const Uses uses(function);
  if (std::ranges::none_of(uses.nodes(), [&](const Node* node) { return IsStepwise(*node, uses); }))
    return function;
  Rewriter rewriter(function);
  // By node id, the slice that stands for a matmul.
  Values batched(uses.num_ids());
  for (const Node* node : uses.nodes()) {
    const Nodes matmuls = batched[node->id].node == nullptr && IsStepwise(*node, uses)
                              ? SiblingsOf(*node, uses)
                              : Nodes();
    if (!matmuls.empty()) {
      const Builder builder(*rewriter.graph(), *node);
      const Endpoint all = builder.Add(
          "BatchMatMulV2",
          {rewriter.Map(node->inputs[0].node->inputs[0]), rewriter.Map(node->inputs[1])},
          {{"adj_y", node->def->attrs.Get<bool>("transpose_b")}});
      const Node* slices = builder.AddNode("Unpack", {all}, {{"num", std::ssize(matmuls)}});
      for (int i = 0; i < std::ssize(matmuls); ++i) batched[matmuls[i]->id] = {slices, i};
    }
    if (batched[node->id].node != nullptr) {
      rewriter.Replace(*node, {&batched[node->id], 1});
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
