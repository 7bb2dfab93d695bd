#pragma once

#include <memory>
#include <string>

namespace runnel {

namespace internal {
struct ServerState;
}

// A place where variables live, so that sessions share them by name, whatever graphs they run.
// Copies refer to the same server. It accepts new sessions until the last copy is destroyed.
class Server {
 public:
  // A server inside this process.
  static Server CreateLocal();

  Server(const Server&) = default;
  Server& operator=(const Server&) = default;

  // For SessionOptions::target.
  const std::string& target() const;

 private:
  explicit Server(std::shared_ptr<const internal::ServerState> state) : state_(std::move(state)) {}

  std::shared_ptr<const internal::ServerState> state_;
};

}  // namespace runnel
