// What a server lets in, and what it refuses.

#include <cstdlib>
#include <optional>
#include <random>

#include <gtest/gtest.h>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/distributed/wire.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/coding.h"
#include "runnel/core/io/graph_def/graph_writer.h"
#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/ports.h"
#include "runnel/testing/process.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

using cluster::Envelope;
using test::Holds;

std::string PortOf(const Server& server) {
  return server.target().substr(server.target().rfind(':'));
}

// Over the network, since the target is not spelt as the server's own.
StatusOr<Tensor> Negate(const Server& server, const Literal& value,
                        const ConnectionOptions& connection = {}) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  RUNNEL_ASSIGN_OR_RETURN(const Session session,
                          Session::Create(s, {.target = "grpc://localhost" + PortOf(server),
                                              .connection = connection}));
  return session.Fetch(-x, {{x, value}});
}

TlsFiles NewCertificates() {
  const std::string folder = test::NewFolder();
  setenv("OPENSSL", "../runnel_conda/openssl", 1);
  EXPECT_TRUE(test::Process("tools/make_certificates.sh", {folder, "localhost"}).Ends(0, ""));
  return {folder + "/authority.pem", folder + "/certificate.pem", folder + "/key.pem"};
}

TEST(Server, ListensOnLoopbackUnlessItIsProtectedOrToldTo) {
  const Server server = *Server::Start();
  EXPECT_TRUE(server.target().starts_with("grpc://127.0.0.1:"));
  for (const char* address : {"0.0.0.0:0", "[::]:0", "127.0.0.1.invalid:0", "198.51.100.1:0"})
    EXPECT_ERROR(kFailedPrecondition, "needs mutual TLS", Server::Start({.listen = address}));
  EXPECT_ERROR(kUnavailable, "the port is taken",
               Server::Start({.listen = "127.0.0.1" + PortOf(server)}));
}

TEST(Server, NeverSharesAPortUnderOneName) {
  for (const char* host : {"127.0.0.1", "[::1]", "localhost"}) {
    const StatusOr<Server> first = Server::Start({.listen = std::string(host) + ":0"});
    if (host[0] == '[' && !first.ok()) continue;  // The machine has no IPv6.
    for (const char* same : {host, "localhost"})
      EXPECT_ERROR(kUnavailable, "port is taken", Server::Start({.listen = same + PortOf(*first)}));
    EXPECT_TRUE(Holds(Negate(*first, 2), -2)) << host;
  }
  const Server both = *Server::Start({.listen = "localhost:0"});
  for (const char* host : {"127.0.0.1", "[::1]"})
    EXPECT_FALSE(Server::Start({.listen = host + PortOf(both)}).ok()) << host;
}

TEST(Server, EndsUnderAnOpenSessionWithoutPrinting) {
  testing::internal::CaptureStderr();
  std::optional<Server> server = *Server::Start();
  const Scope s = Scope::NewRootScope();
  const Output one = s.AsOutput(1);
  const Session session = *Session::Create(s, {.target = "grpc://localhost" + PortOf(*server)});
  EXPECT_OK(session.Fetch(one));
  server.reset();
  EXPECT_ERROR(kUnavailable, "", session.Fetch(one));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Server, ExplainsWrongOptions) {
  for (const char* address : {"localhost", ":1", "localhost:70000", "unix:1", "a/b:1", "::1:1"})
    EXPECT_ERROR(kInvalidArgument, "is not an address", Server::Start({.listen = address}));
  const std::string address = test::ReservedAddress();
  EXPECT_ERROR(kInvalidArgument, "has no /job:ps/task:1",
               Server::Start({{{{"ps", {address}}}, "ps", 1}}));
  EXPECT_ERROR(kInvalidArgument, "are both at",
               Server::Start({{{{"ps", {address, address}}}, "ps"}}));
  EXPECT_ERROR(kInvalidArgument, "TLS needs",
               Server::Start({.connection = {.tls = {.key = "key.pem"}}}));
  EXPECT_ERROR(kUnavailable, "cannot reach grpc://" + address,
               Session::Create(Scope::NewRootScope(), {.target = "grpc://" + address}));
}

TEST(Server, WithTlsAdmitsOnlyClientsOfItsAuthority) {
  const TlsFiles ours = NewCertificates();
  const TlsFiles theirs = NewCertificates();
  const Server server = *Server::Start({.connection = {.tls = ours}});
  EXPECT_ERROR(kUnavailable, "", Negate(server, 1.0));
  EXPECT_ERROR(kUnavailable, "",
               Negate(server, 1.0, {{ours.authority, theirs.certificate, theirs.key}}));
  EXPECT_ERROR(kUnavailable, "",
               Negate(server, 1.0, {{theirs.authority, ours.certificate, ours.key}}));
  EXPECT_TRUE(Holds(Negate(server, 1.0, {ours}), -1.0));
  EXPECT_ERROR(kInvalidArgument, "is not a PEM file with a private key",
               Negate(server, 1.0, {{ours.authority, ours.certificate, ours.certificate}}));
}

TEST(Server, RefusesARequestPastItsLimitAndGoesOn) {
  const Server server = *Server::Start({.max_request_bytes = 100'000});
  EXPECT_ERROR(kResourceExhausted, "limit of 100000 bytes",
               Negate(server, *Tensor::Zeros(DType::kFloat, {20'000'000})));
  EXPECT_TRUE(Holds(Negate(server, 2.0), -2.0));
}

// Speaks to a server without a Session.
class RawClient {
 public:
  explicit RawClient(const Server& server)
      : channel_(network_.transport->Connect("127.0.0.1" + PortOf(server), network_.settings)) {
    Envelope open;
    open.mutable_open()->set_protocol(cluster::kProtocol);
    lease_ = Send(Framed(open));
    session_ = cluster::Wire(*lease_).Receive()->opened().session();
  }

  static std::string Framed(Envelope envelope, const std::string& payload = "") {
    if (!payload.empty()) envelope.set_payload_bytes(payload.size());
    std::string bytes;
    AppendFixed32(bytes, envelope.ByteSizeLong());
    return bytes + envelope.SerializeAsString() + payload;
  }

  // What the server says in the end.
  Status Say(const std::string& bytes) const {
    const auto call = Send(bytes);
    RUNNEL_ASSIGN_OR_RETURN(const Envelope answer, cluster::Wire(*call).Receive());
    const int code = answer.done().code();
    return code == 0 ? OkStatus() : Status(static_cast<StatusCode>(code), answer.done().message());
  }

  Status Compile(const std::string& graph_def) const {
    Envelope request;
    request.mutable_compile()->set_session(session_);
    return Say(Framed(request, graph_def));
  }

  Status Run(const std::string& argument) const {
    Envelope request;
    request.mutable_run()->set_session(session_);
    return Say(Framed(request) + argument);
  }

 private:
  std::unique_ptr<grpc_plugin::Call> Send(const std::string& bytes) const {
    auto call = channel_->NewCall(60);
    call->Start();
    EXPECT_TRUE(call->Write(bytes) && call->Flush());
    return call;
  }

  const cluster::Network network_ = *cluster::Network::Load({});
  const std::unique_ptr<grpc_plugin::Channel> channel_;
  std::unique_ptr<grpc_plugin::Call> lease_;
  uint64_t session_ = 0;
};

// It takes float[2].
std::string GraphWithALoop() {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {2}});
  const Output y = ops::While(
      s, {x}, [](const Scope& in, const auto& v) { return ops::Sum(in, v[0], 0) < 9; },
      [](const Scope&, const auto& v) { return std::vector{v[0] + 1}; })[0];
  using internal::GraphAccess;
  return *SerializeFunction(*ExtractRun({internal::SessionAccess::GraphOf(test::NewSession(s)),
                                         {GraphAccess::EndpointOf(x)},
                                         {GraphAccess::EndpointOf(y)},
                                         {}}));
}

std::string Value(DType dtype, int64_t size, const std::string& payload, uint64_t announced = 0) {
  Envelope envelope;
  envelope.mutable_value()->set_dtype(static_cast<proto::DataType>(dtype));
  envelope.mutable_value()->mutable_shape()->add_dim()->set_size(size);
  envelope.set_payload_bytes(announced);
  return RawClient::Framed(envelope, payload);
}

TEST(Server, RefusesMalformedRequestsAndGoesOn) {
  const Server server = *Server::Start();
  const RawClient client(server);
  EXPECT_ERROR(kInvalidArgument, "too long", client.Say("GET / HTTP/1.1"));
  EXPECT_ERROR(kInvalidArgument, "does not parse", client.Say(std::string("\2\0\0\0\xff\xff", 6)));
  EXPECT_ERROR(kInvalidArgument, "asks for nothing", client.Say(RawClient::Framed({})));
  Envelope request;
  request.mutable_open()->set_protocol(cluster::kProtocol + 1);
  EXPECT_ERROR(kFailedPrecondition, "one version", client.Say(RawClient::Framed(request)));
  EXPECT_ERROR(kNotFound, "no function", client.Run(""));

  const std::string graph_def = GraphWithALoop();
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 300; ++i) {
    std::string damaged = graph_def;
    damaged[random() % damaged.size()] = static_cast<char>(random() % 16);
    refused += client.Compile(damaged).ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 100);

  ASSERT_OK(client.Compile(graph_def));
  EXPECT_ERROR(kInvalidArgument, "do not fit", client.Run(Value(DType::kFloat, 2, "1234")));
  EXPECT_ERROR(kInvalidArgument, "do not fit", client.Run(Value(DType::kResource, 0, "")));
  EXPECT_ERROR(kInvalidArgument, "not known", client.Run(Value(DType::kFloat, -1, "1234")));
  EXPECT_ERROR(kInvalidArgument, "must be float[2]", client.Run(Value(DType::kFloat, 1, "1234")));
  EXPECT_ERROR(kInvalidArgument, "too few strings",
               client.Run(Value(DType::kString, 1LL << 40, "a")));
  EXPECT_ERROR(kInvalidArgument, "cut short", client.Run(Value(DType::kString, 1, "\x7f")));
  EXPECT_ERROR(kResourceExhausted, "limit", client.Run(Value(DType::kFloat, 2, "", UINT64_MAX)));
  EXPECT_TRUE(Holds(Negate(server, 2.0), -2.0));
}

}  // namespace
}  // namespace runnel
