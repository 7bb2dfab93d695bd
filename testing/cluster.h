#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/runnel.h"
#include "runnel/testing/ports.h"

namespace runnel::test {

// Two parameter servers and two workers, in this process, on loopback. Failures throw.
struct Cluster {
  Server Start(const std::string& job, int index) const {
    return *Server::Start({{spec, job, index}});
  }

  // Spelt so that a session reaches the worker over the network, as from another process.
  std::string RemoteTarget(int worker) const {
    const std::string& address = spec.at("worker").at(worker);
    return "grpc://localhost" + address.substr(address.find(':'));
  }

  ClusterSpec spec = {{"ps", {ReservedAddress(), ReservedAddress()}},
                      {"worker", {ReservedAddress(), ReservedAddress()}}};
  std::vector<Server> ps = {Start("ps", 0), Start("ps", 1)};
  std::vector<Server> workers = {Start("worker", 0), Start("worker", 1)};
};

}  // namespace runnel::test
