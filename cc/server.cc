#include "runnel/cc/server.h"

#include <map>
#include <mutex>

#include "runnel/cc/targets.h"
#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

constexpr std::string_view kLocalScheme = "local://";

struct LocalServers {
  std::mutex mutex;
  int64_t created = 0;
  std::map<std::string, std::shared_ptr<ResourceManager>> resources_by_target;
};

LocalServers& Servers() {
  static auto* const kServers = new LocalServers;
  return *kServers;
}

}  // namespace

struct internal::ServerState {
  ServerState() {
    const std::lock_guard lock(Servers().mutex);
    target = absl::StrCat(kLocalScheme, ++Servers().created);
    Servers().resources_by_target[target] = std::make_shared<ResourceManager>();
  }
  ~ServerState() {
    const std::lock_guard lock(Servers().mutex);
    Servers().resources_by_target.erase(target);
  }

  std::string target;
};

Server Server::CreateLocal() { return Server(std::make_shared<internal::ServerState>()); }

const std::string& Server::target() const { return state_->target; }

StatusOr<std::shared_ptr<ResourceManager>> internal::ResourcesOfTarget(const std::string& target) {
  if (target.empty()) return std::make_shared<ResourceManager>();
  if (!target.starts_with(kLocalScheme)) {
    return InvalidArgument("'", target,
                           "' is not a session target: give \"\" or a Server's target()");
  }
  const std::lock_guard lock(Servers().mutex);
  const auto found = Servers().resources_by_target.find(target);
  if (found != Servers().resources_by_target.end()) return found->second;
  return Unavailable("there is no server at ", target, "; keep the Server alive to connect to it");
}

}  // namespace runnel
