// The way to gRPC, and the addresses that it is given.

#pragma once

#include <string>
#include <string_view>

#include "runnel/adapters/grpc/transport.h"
#include "runnel/core/base/status.h"
#include "runnel/core/distributed/connection_options.h"

namespace runnel::cluster {

inline constexpr std::string_view kGrpcScheme = "grpc://";

struct Address {
  // Takes "HOST:PORT", where the host is a name, an IPv4 address, or an IPv6 address in brackets.
  static StatusOr<Address> Parse(std::string_view text);

  std::string ToString() const;
  // Only "localhost" and numbers count, since what another name stands for can change.
  bool is_loopback() const;

  std::string host;
  int port = 0;
};

struct Network {
  // Loads gRPC, and reads the files for TLS.
  static StatusOr<Network> Load(const ConnectionOptions& options);

  grpc_plugin::Transport* transport = nullptr;
  grpc_plugin::Settings settings = {};
};

}  // namespace runnel::cluster
