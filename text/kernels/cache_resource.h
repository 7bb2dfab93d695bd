// The keys and values of one sequence, which only the op _CachedAttention reads and writes.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "runnel/core/framework/resource.h"

namespace runnel::text::kernels {

struct CachedLayer {
  // Its first use decides these two.
  int64_t heads = 0;
  int64_t head_size = 0;
  int64_t length = 0;
  // Tells which call of the op wrote it last.
  uint64_t call = 0;
  std::vector<std::shared_ptr<void>> pages = {};
};

struct CacheResource : Resource {
  explicit CacheResource(int64_t positions) : capacity(positions) {}

  const int64_t capacity;
  std::map<int64_t, CachedLayer> layers;
};

}  // namespace runnel::text::kernels
