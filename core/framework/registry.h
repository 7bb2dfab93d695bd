// The table behind the registries of ops, lowerings and gradients.

#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace runnel {

// A table from op names to something that is known about each op. It only grows, so what Find
// returns stays valid. Thread-safe.
template <typename Value>
class Registry {
 public:
  // Keeps an earlier value of that name, and returns false.
  bool Add(std::string_view name, Value value) {
    const std::lock_guard lock(mutex_);
    return values_.emplace(name, std::move(value)).second;
  }

  // Null if absent.
  const Value* Find(std::string_view name) const {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : &found->second;
  }

  // In order of name.
  template <typename Visitor>
  void ForEach(const Visitor& visitor) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, value] : values_) visitor(value);
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace runnel
