// Who uses which value, and which nodes a pass may move.

#pragma once

#include "absl/container/inlined_vector.h"
#include "runnel/compiler/builder.h"

namespace runnel::passes {

// Whether the node has no effects and no control inputs, its shapes are all known, none of its
// tensors is empty or huge, and no plugin of the user's wants it.
bool IsPureAndStatic(const Node& node);

// What the value is a view of, or the value itself.
Endpoint BehindViews(Endpoint value);

// The nodes of a function that must run, and who uses their values.
class Uses {
 public:
  struct Use {
    // Null for a result of the function.
    const Node* node = nullptr;
    int input = 0;
  };
  using List = absl::InlinedVector<Use, 2>;

  explicit Uses(const FunctionBody& function);

  const Nodes& nodes() const { return nodes_; }
  // For tables by node id, and by IndexOf.
  size_t num_ids() const { return first_values_.size(); }
  size_t num_values() const { return uses_.size(); }
  int IndexOf(Endpoint value) const { return first_values_[value.node->id] + value.index; }

  // Whether a pass may move it later, or make it part of another: it is pure and static, and
  // nothing waits for it.
  bool IsFree(const Node& node) const { return is_free_[node.id]; }
  const List& Of(Endpoint value) const { return uses_[IndexOf(value)]; }
  // Its only use, which may come after views. Its node is null if there are more, or none.
  Use OnlyUse(Endpoint value) const;

 private:
  Nodes nodes_;
  std::vector<int> first_values_;
  std::vector<List> uses_;
  std::vector<bool> is_free_;
};

}  // namespace runnel::passes
