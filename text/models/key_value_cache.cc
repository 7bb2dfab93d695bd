#include "runnel/text/models/key_value_cache.h"

#include <vector>

#include "runnel/text/kernels/cache_resource.h"

namespace runnel::text {

KeyValueCache::KeyValueCache(int64_t capacity)
    : resource_(std::make_shared<kernels::CacheResource>(capacity)) {}

StatusOr<Tensor> KeyValueCache::Handles(const Shape& shape,
                                        std::span<const KeyValueCache* const> caches) {
  std::vector<ResourceHandle> handles(caches.size());
  for (size_t i = 0; i < caches.size(); ++i) {
    if (caches[i] != nullptr) handles[i].resource = caches[i]->resource_;
  }
  return Tensor::FromValues<ResourceHandle>(shape, handles);
}

}  // namespace runnel::text
