// gRPC serves if it can bind any of a name's addresses. Two servers could then share
// "localhost:2222", one over IPv4 and one over IPv6, and each hold some of the variables. So a
// server finds all the addresses itself, and gives them to gRPC one by one.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/distributed/network.h"

namespace runnel::cluster {

// Keeps one port bound on each address that a host has on this machine, until gRPC has it.
class PortClaim {
 public:
  // UNAVAILABLE if the port is taken on any. Port 0 becomes one that is free on all.
  static StatusOr<PortClaim> For(const Address& address);

  PortClaim(PortClaim&&) = default;
  ~PortClaim();

  int port() const { return port_; }
  // Each is HOST:PORT, in numbers.
  std::vector<std::string> addresses() const;

 private:
  explicit PortClaim(int port) : port_(port) {}

  // Gives 0, or an errno.
  int Bind(const std::string& host);

  int port_;
  std::vector<int> sockets_;
  std::vector<std::string> hosts_;
};

}  // namespace runnel::cluster
