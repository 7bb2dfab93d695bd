// Finds the tokens that start a text.

#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

namespace runnel::text::tokenizers {

class Trie {
 public:
  // Replaces any earlier value. An empty key is never found.
  void Insert(std::string_view key, int32_t value) {
    uint32_t node = 0;
    for (const unsigned char byte : key) {
      uint32_t& child = node == 0 ? first_[byte] : children_[EdgeOf(node, byte)];
      if (child == 0) {
        child = values_.size();
        values_.push_back(-1);
      }
      node = child;
    }
    values_[node] = value;
  }

  bool MayStartWith(char byte) const { return first_[static_cast<unsigned char>(byte)] != 0; }

  // Calls `visit(size, value)` for each key that starts `text`, the shortest first.
  template <typename Visit>
  void ForEachPrefix(std::string_view text, const Visit& visit) const {
    uint32_t node = text.empty() ? 0 : first_[static_cast<unsigned char>(text[0])];
    for (size_t size = 1; node != 0; ++size) {
      if (values_[node] >= 0) visit(size, values_[node]);
      if (size == text.size()) break;
      const auto child = children_.find(EdgeOf(node, text[size]));
      node = child == children_.end() ? 0 : child->second;
    }
  }

  struct Match {
    // 0 if there is none.
    size_t size = 0;
    int32_t value = -1;
  };

  Match LongestPrefix(std::string_view text) const {
    Match longest;
    ForEachPrefix(text, [&](size_t size, int32_t value) { longest = {size, value}; });
    return longest;
  }

 private:
  static uint64_t EdgeOf(uint64_t node, unsigned char byte) { return node << 8 | byte; }

  // The root is node 0, and these are its children.
  std::array<uint32_t, 256> first_ = {};
  absl::flat_hash_map<uint64_t, uint32_t> children_;
  std::vector<int32_t> values_ = {-1};
};

}  // namespace runnel::text::tokenizers
