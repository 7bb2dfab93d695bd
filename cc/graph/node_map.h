// Attaches a value to nodes, which are immutable, without keeping them alive.

#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace runnel {

struct Node;

namespace internal {

// It holds about twice as many entries as there are live nodes among its keys, at most.
template <typename T>
class NodeMap {
 public:
  bool empty() const { return entries_.empty(); }

  // Null if there is none. It lasts until the next Set.
  const T* Find(const Node* node) const {
    const auto found = entries_.find(node);
    return found == entries_.end() || found->second.node.expired() ? nullptr : &found->second.value;
  }

  void Set(const std::shared_ptr<const Node>& node, T value) {
    if (entries_.size() >= sweep_at_) {
      std::erase_if(entries_, [](const auto& each) { return each.second.node.expired(); });
      sweep_at_ = std::max(kFirstSweep, 2 * entries_.size());
    }
    entries_[node.get()] = {node, std::move(value)};
  }

 private:
  static constexpr size_t kFirstSweep = 32;

  struct Entry {
    std::weak_ptr<const Node> node;
    T value;
  };

  std::unordered_map<const Node*, Entry> entries_;
  size_t sweep_at_ = kFirstSweep;
};

}  // namespace internal
}  // namespace runnel
