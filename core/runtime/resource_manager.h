#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/framework/resource.h"

namespace runnel {

// The container whose resources each session keeps to itself.
inline constexpr const char* kLocalContainer = "_local";

// Resources by container and name. Plans look theirs up once, so an entry is never removed;
// destroying a resource empties it instead. Thread-safe.
class ResourceManager {
 public:
  std::shared_ptr<Resource> FindOrCreate(const std::string& container, const std::string& name,
                                         FunctionRef<std::shared_ptr<Resource>()> create) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Resource>& resource = resources_[{container, name}];
    if (resource == nullptr) resource = create();
    return resource;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Resource>> resources_;
};

}  // namespace runnel
