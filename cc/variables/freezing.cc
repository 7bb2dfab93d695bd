#include "runnel/cc/variables/freezing.h"

#include <mutex>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/node_map.h"

namespace runnel::internal {
namespace {

constinit std::atomic<int64_t> num_settings = 0;

struct Settings {
  std::mutex mutex;
  NodeMap<int64_t> of_handles;
};

Settings& AllSettings() {
  static auto* const kSettings = new Settings;
  return *kSettings;
}

}  // namespace

void FreezeSwitch::Set(bool frozen) { setting_ = 2 * ++num_settings + (frozen ? 1 : 0); }

void FreezeSwitch::ApplyTo(const Output& handle) const {
  const int64_t setting = setting_;
  if (setting == 0 || !handle.ok()) return;
  Settings& all = AllSettings();
  const std::lock_guard lock(all.mutex);
  const int64_t* const known = all.of_handles.Find(GraphAccess::NodeOf(handle));
  if (known == nullptr || *known < setting)
    all.of_handles.Set(GraphAccess::SharedNodeOf(handle), setting);
}

bool IsFrozen(const Output& handle) {
  if (num_settings == 0) return false;
  Settings& all = AllSettings();
  const std::lock_guard lock(all.mutex);
  const int64_t* const known = all.of_handles.Find(GraphAccess::NodeOf(handle));
  return known != nullptr && *known % 2 == 1;
}

}  // namespace runnel::internal
