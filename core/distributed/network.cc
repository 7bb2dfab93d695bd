#include "runnel/core/distributed/network.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/runtime/plugins/shared_object.h"

namespace runnel::cluster {
namespace {

constexpr int kLastPort = 65535;

bool IsHost(const std::string& host) {
  if (in6_addr parsed; host.starts_with('[') && host.ends_with(']'))
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &parsed) == 1;
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

StatusOr<std::string> ReadPem(const std::string& path, const char* content) {
  constexpr int64_t kMaxBytes = 1 << 24;
  if (path.empty()) return InvalidArgument("TLS needs an authority, a certificate and a key");
  RUNNEL_ASSIGN_OR_RETURN(std::string text, ReadFile(path, kMaxBytes));
  if (absl::StrContains(text, absl::StrCat(content, "-----"))) return text;
  return InvalidArgument(path, " is not a PEM file with a ", absl::AsciiStrToLower(content));
}

}  // namespace

StatusOr<Address> Address::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  Address address = {std::string(text.substr(0, colon))};
  // gRPC would take the other for the path of a socket.
  const bool is_host = IsHost(address.host) && address.host != "unix" &&
                       address.host != "unix-abstract" && address.host != "vsock";
  if (is_host && colon != std::string_view::npos &&
      absl::SimpleAtoi(text.substr(colon + 1), &address.port) && address.port >= 0 &&
      address.port <= kLastPort)
    return address;
  return InvalidArgument("'", text, "' is not an address such as localhost:2222");
}

std::string Address::ToString() const { return absl::StrCat(host, ":", port); }

bool Address::is_loopback() const {
  in_addr parsed = {};
  return absl::EqualsIgnoreCase(host, "localhost") || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &parsed) == 1 &&
          ntohl(parsed.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

StatusOr<Network> Network::Load(const ConnectionOptions& options) {
  if (!(options.peer_timeout.seconds() > 0 && options.run_timeout.seconds() > 0))
    return InvalidArgument("peer_timeout and run_timeout must be positive");
  Network network;
  network.settings.peer_timeout_seconds = options.peer_timeout.seconds();
  const auto& [authority, certificate, key] = options.tls;
  if (!authority.empty() || !certificate.empty() || !key.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(network.settings.authority, ReadPem(authority, "CERTIFICATE"));
    RUNNEL_ASSIGN_OR_RETURN(network.settings.certificate, ReadPem(certificate, "CERTIFICATE"));
    RUNNEL_ASSIGN_OR_RETURN(network.settings.key, ReadPem(key, "PRIVATE KEY"));
  }
  static const pid_t kProcess = getpid();
  if (kProcess != getpid())
    return FailedPrecondition("a forked child cannot use gRPC, since its parent has started it");
  static const auto* const kEntry =
      new StatusOr(BundledFunction("adapters/grpc/librunnel_grpc.so", "RunnelGrpcTransport"));
  RUNNEL_RETURN_IF_ERROR(kEntry->status());
  network.transport = reinterpret_cast<decltype(&RunnelGrpcTransport)>(**kEntry)();
  return network;
}

}  // namespace runnel::cluster
