
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace runnel {

// Items that never change, so that copies can share them.
template <typename T>
class SharedArray {
 public:
  SharedArray() = default;
  // `fill` is given the items, which are default-constructed.
  template <typename Fill>
  SharedArray(size_t size, const Fill& fill) : size_(size) {
    if (size == 0) return;
    auto items = std::make_shared<T[]>(size);
    fill(std::span(items.get(), size));
    items_ = std::move(items);
  }
  explicit SharedArray(std::vector<T> items)
      : SharedArray(items.size(),
                    [&](std::span<T> own) { std::move(items.begin(), items.end(), own.begin()); }) {
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return items_.get(); }
  const T* end() const { return begin() + size_; }
  const T& operator[](size_t index) const { return begin()[index]; }
  const T& back() const { return end()[-1]; }
  std::vector<T> ToVector() const { return {begin(), end()}; }

 private:
  std::shared_ptr<const T[]> items_;
  size_t size_ = 0;
};

}  // namespace runnel
