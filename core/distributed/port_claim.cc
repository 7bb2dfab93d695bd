#include "runnel/core/distributed/port_claim.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <set>
#include <system_error>

#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"

namespace runnel::cluster {
namespace {

using Resolved = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

StatusOr<Resolved> Resolve(const std::string& host, int port) {
  addrinfo hints = {};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (code != 0) return Unavailable("cannot resolve ", host, ": ", gai_strerror(code));
  return Resolved(found, freeaddrinfo);
}

StatusOr<std::set<std::string>> NumbersOf(const std::string& host) {
  // Whatever /etc/hosts says, gRPC's clients try both.
  if (absl::EqualsIgnoreCase(host, "localhost")) return std::set<std::string>{"127.0.0.1", "::1"};
  if (host.starts_with('[')) return std::set{host.substr(1, host.size() - 2)};
  RUNNEL_ASSIGN_OR_RETURN(const Resolved found, Resolve(host, 0));
  std::set<std::string> numbers;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text;
    if (getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      numbers.emplace(text.data());
  }
  return numbers;
}

// The machine lacks the address, or its whole family.
bool IsAbsent(int error) { return error == EADDRNOTAVAIL || error == EAFNOSUPPORT; }

}  // namespace

StatusOr<PortClaim> PortClaim::For(const Address& address) {
  constexpr int kMaxTries = 16;
  RUNNEL_ASSIGN_OR_RETURN(const std::set<std::string> hosts, NumbersOf(address.host));
  for (int tries = 1;; ++tries) {
    PortClaim claim(address.port);
    int error = 0;
    for (auto host = hosts.begin(); host != hosts.end() && error == 0; ++host) {
      // gRPC takes either wildcard for both families, and makes do with IPv4 if that fails.
      const bool is_wildcard = *host == "0.0.0.0" || *host == "::";
      error = claim.Bind(is_wildcard ? "::" : *host);
      if (is_wildcard && IsAbsent(error)) error = claim.Bind("0.0.0.0");
      if (IsAbsent(error)) error = 0;
    }
    if (error == EADDRINUSE && address.port == 0 && tries < kMaxTries) continue;
    if (error == EADDRINUSE) return Unavailable("the port is taken");
    if (error != 0) return Unavailable(std::generic_category().message(error));
    if (claim.hosts_.empty()) return Unavailable("the host is not this machine");
    return claim;
  }
}

PortClaim::~PortClaim() {
  for (const int each : sockets_) close(each);
}

// With SO_REUSEADDR, which gRPC sets too, only a socket that listens keeps others from the port.
int PortClaim::Bind(const std::string& host) {
  const StatusOr<Resolved> found = Resolve(host, port_);
  if (!found.ok()) return EADDRNOTAVAIL;
  const addrinfo& wanted = **found;
  const int bound = socket(wanted.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bound < 0) return errno;
  sockets_.push_back(bound);
  constexpr int kOn = 1;
  constexpr int kOff = 0;
  setsockopt(bound, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof(kOn));
  if (wanted.ai_family == AF_INET6)
    setsockopt(bound, IPPROTO_IPV6, IPV6_V6ONLY, &kOff, sizeof(kOff));
  // The port is at the same place in an address of either family.
  sockaddr_in6 given = {};
  socklen_t size = sizeof(given);
  if (bind(bound, wanted.ai_addr, wanted.ai_addrlen) != 0 ||
      getsockname(bound, reinterpret_cast<sockaddr*>(&given), &size) != 0)
    return errno;
  port_ = ntohs(given.sin6_port);
  hosts_.push_back(wanted.ai_family == AF_INET6 ? "[" + host + "]" : host);
  return 0;
}

std::vector<std::string> PortClaim::addresses() const {
  std::vector<std::string> all;
  all.reserve(hosts_.size());
  for (const std::string& host : hosts_) all.push_back(Address{host, port_}.ToString());
  return all;
}

}  // namespace runnel::cluster
