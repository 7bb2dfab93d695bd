// The items of a tensor list, in a trie whose copies share their nodes.
//
// The gradient of a loop keeps the list of every iteration, and for each read it makes and adds a
// list with one item set. So copying, resizing and zeroing must not take time in proportion to the
// length, nor adding to more than the items that both lists have.

#pragma once

#include <memory>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

class ListItems {
 public:
  struct Item {
    // Null if it was never set.
    const Tensor* tensor = nullptr;
    // If so, it stands for zeros like `tensor`.
    bool is_zeroed = false;
  };
  using Adder = FunctionRef<Status(Tensor& sum, const Tensor& term)>;

  int64_t size() const { return size_; }
  // These last until the next change.
  Item operator[](int64_t index) const;
  Item FirstSet() const;

  // New items are not set.
  void Resize(int64_t size);
  void Set(int64_t index, Tensor&& item);
  void Zero() { root_.is_zeroed = true; }
  // `terms` has the same size. `add` is called only where both have an item that is not zeroed.
  Status Add(const ListItems& terms, Adder add);

 private:
  struct Node;

  // To a Tensor at height 0, and to a Node above that.
  struct Link {
    std::shared_ptr<void> target;
    // How many items under it are set.
    int32_t count = 0;
    // It holds for all of them.
    bool is_zeroed = false;
  };

  static Node& Own(Link& link);
  static Link ChildOf(const Link& link, int64_t child);
  static void Recount(Link& link);
  static int Put(Link& link, int height, int64_t index, Link& leaf);
  static void Truncate(Link& link, int height, int64_t size);
  static Status Add(Link& sum, const Link& term, int height, Adder add);

  Link root_;
  // The least that holds `size_` items.
  int height_ = 0;
  int64_t size_ = 0;
};

}  // namespace runnel
