// Lists whose items are known while planning, as in a loop that has been unrolled:
//
//   TensorListStack(PushBack(PushBack(EmptyTensorList(), a), b))   becomes   Pack(a, b)

#pragma once

#include "absl/container/flat_hash_map.h"
#include "runnel/compiler/builder.h"

namespace runnel::passes {

// Follows which values are in which lists, as nodes are added to a graph, so that lists with known
// indices disappear. Whatever would fail is left to fail in the run.
class KnownLists {
 public:
  // The longest list that is followed.
  static constexpr int64_t kMaxItems = 512;

  // What can stand for the outputs of the node, which has just been added.
  Values Follow(Graph& graph, const Node& node);

 private:
  // One that was never set has no node.
  using Items = Values;

  // Starts to follow the list that the node makes, if its length is known.
  void Create(const Builder& builder, const Node& node);
  // Follows the list that the node makes of one with these items, if the change is known.
  void Change(const Node& node, Items items);

  absl::flat_hash_map<Endpoint, Items> lists_;
};

}  // namespace runnel::passes
