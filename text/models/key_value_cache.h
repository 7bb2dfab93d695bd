// What attention remembers of a sequence, so that each token is computed once.

#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runnel/core/framework/tensor.h"

namespace runnel {
class Resource;
}

namespace runnel::text {

// The keys and values of one sequence, in every layer of one model. It takes memory only as it
// fills. Copies refer to the same one. For one run at a time.
class KeyValueCache {
 public:
  // It has the positions [0, capacity).
  explicit KeyValueCache(int64_t capacity);

  // A tensor for Tokens::caches, with an element for each token. Null marks padding.
  static StatusOr<Tensor> Handles(const Shape& shape, std::span<const KeyValueCache* const> caches);

 private:
  std::shared_ptr<Resource> resource_;
};

}  // namespace runnel::text
