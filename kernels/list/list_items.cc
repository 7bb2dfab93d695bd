#include "runnel/kernels/list/list_items.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace runnel {
namespace {

// Changing a shared list copies a node at each height. With 8 children that is 1 KB for 32,768
// items; wider nodes would copy more.
constexpr int kBits = 3;
constexpr int kChildren = 1 << kBits;

int64_t CapacityAt(int height) { return int64_t{1} << (kBits * height); }
int64_t ChildFor(int64_t index, int height) {
  return index >> (kBits * (height - 1)) & (kChildren - 1);
}

}  // namespace

struct ListItems::Node {
  Node() = default;
  Node(const Node&) = default;
  // Oldest first. The other way round, the C library would shrink its heap again and again.
  ~Node() {
    for (Link& child : children) child.target = nullptr;
  }

  std::array<Link, kChildren> children;
};

// Makes the node this link's alone, and hands its zeroing down.
ListItems::Node& ListItems::Own(Link& link) {
  if (link.target == nullptr) {
    link.target = std::make_shared<Node>();
  } else if (link.target.use_count() > 1) {
    link.target = std::make_shared<Node>(*static_cast<const Node*>(link.target.get()));
  }
  // use_count() is a relaxed load, and the writes must come after another thread's last reads.
#ifdef __SANITIZE_THREAD__
  std::shared_ptr(link.target).reset();  // It does not know fences.
#else
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  Node& node = *static_cast<Node*>(link.target.get());
  if (std::exchange(link.is_zeroed, false)) {
    for (Link& child : node.children) child.is_zeroed = true;
  }
  return node;
}

ListItems::Link ListItems::ChildOf(const Link& link, int64_t child) {
  if (link.target == nullptr) return {};
  Link found = static_cast<const Node*>(link.target.get())->children[child];
  found.is_zeroed |= link.is_zeroed;
  return found;
}

void ListItems::Recount(Link& link) {
  link.count = 0;
  for (const Link& child : static_cast<const Node*>(link.target.get())->children)
    link.count += child.count;
  if (link.count == 0) link = {};
}

ListItems::Item ListItems::operator[](int64_t index) const {
  const Link* link = &root_;
  bool is_zeroed = link->is_zeroed;
  for (int height = height_; height > 0 && link->target != nullptr; --height) {
    link = &static_cast<const Node*>(link->target.get())->children[ChildFor(index, height)];
    is_zeroed |= link->is_zeroed;
  }
  if (link->target == nullptr) return {};
  return {static_cast<const Tensor*>(link->target.get()), is_zeroed};
}

ListItems::Item ListItems::FirstSet() const {
  int64_t index = 0;
  Link link = root_;
  for (int height = height_; height > 0 && link.count > 0; --height) {
    int64_t child = 0;
    while (child + 1 < kChildren && ChildOf(link, child).count == 0) ++child;
    index += child * CapacityAt(height - 1);
    link = ChildOf(link, child);
  }
  return (*this)[index];
}

// Returns how many more items are set.
int ListItems::Put(Link& link, int height, int64_t index, Link& leaf) {
  if (height == 0) return 1 - std::exchange(link, std::move(leaf)).count;
  const int added = Put(Own(link).children[ChildFor(index, height)], height - 1, index, leaf);
  link.count += added;
  return added;
}

void ListItems::Set(int64_t index, Tensor&& item) {
  Link leaf = {std::make_shared<Tensor>(std::move(item)), 1};
  Put(root_, height_, index, leaf);
}

void ListItems::Truncate(Link& link, int height, int64_t size) {
  if (size <= 0) link = {};
  if (link.target == nullptr || size >= CapacityAt(height)) return;
  Node& node = Own(link);
  for (int64_t child = size / CapacityAt(height - 1); child < kChildren; ++child)
    Truncate(node.children[child], height - 1, size - child * CapacityAt(height - 1));
  Recount(link);
}

void ListItems::Resize(int64_t size) {
  if (size < size_) Truncate(root_, height_, size);
  for (; height_ > 0 && size <= CapacityAt(height_ - 1); --height_) root_ = ChildOf(root_, 0);
  for (; size > CapacityAt(height_); ++height_) {
    if (root_.target == nullptr) continue;
    Link parent = {nullptr, root_.count};
    Own(parent).children[0] = root_;
    root_ = std::move(parent);
  }
  size_ = size;
}

Status ListItems::Add(Link& sum, const Link& term, int height, Adder add) {
  // Zeros still tell the shapes of items that the other list lacks.
  const auto adds_nothing = [&](const Link& link, const Link& other) {
    return link.count == 0 ||
           (link.is_zeroed && (other.count == CapacityAt(height) || other.target == link.target));
  };
  if (adds_nothing(term, sum)) return OkStatus();
  if (adds_nothing(sum, term)) {
    sum = term;
    return OkStatus();
  }
  if (height == 0) {
    const auto total = std::make_shared<Tensor>(*static_cast<const Tensor*>(sum.target.get()));
    RUNNEL_RETURN_IF_ERROR(add(*total, *static_cast<const Tensor*>(term.target.get())));
    sum.target = total;
    return OkStatus();
  }
  Node& node = Own(sum);
  for (int64_t child = 0; child < kChildren; ++child)
    RUNNEL_RETURN_IF_ERROR(Add(node.children[child], ChildOf(term, child), height - 1, add));
  Recount(sum);
  return OkStatus();
}

Status ListItems::Add(const ListItems& terms, Adder add) {
  return Add(root_, terms.root_, height_, add);
}

}  // namespace runnel
