#include "runnel/testing/ports.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <stdexcept>

namespace runnel::test {

std::string ReservedAddress() {
  const int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  const int yes = 1;
  if (setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
      bind(holder, generic, size) != 0 || getsockname(holder, generic, &size) != 0)
    throw std::runtime_error("no port is free");
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

}  // namespace runnel::test
