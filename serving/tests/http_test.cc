// HTTP itself, its limits, and who is let in.

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "runnel/serving/tests/test_server.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;

constexpr const char* kOnes = R"({"inputs":[[1,1]]})";
const std::string kPost = std::string("POST ") + kPredict + " HTTP/1.1\r\n";

std::string Gzipped(const std::string& text) {
  std::string bytes;
  google::protobuf::io::StringOutputStream packed(&bytes);
  google::protobuf::io::GzipOutputStream plain(&packed);
  EXPECT_TRUE(plain.WriteCord(absl::Cord(text)) && plain.Close());
  return bytes;
}

HttpAnswer AnswerTo(const TestServer& server, const std::string& bytes) {
  HttpClient client(server->http_port());
  client.Send(bytes);
  return client.Receive();
}

TEST(Http, AnswersPipelinedRequestsInOrder) {
  const TestServer server;
  HttpClient client(server->http_port());
  client.Send(HttpRequest(kPredict, kOnes) + HttpRequest("/nowhere") + HttpRequest("/v2"));
  for (const int status : {200, 404, 200}) EXPECT_TRUE(client.Receive().Is(status));
}

TEST(Http, TakesABodyInChunksAfterContinueOrCompressed) {
  const TestServer server;
  HttpClient client(server->http_port());
  client.Send(kPost + "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n");
  ASSERT_TRUE(client.Receive().Is(100));
  for (const char byte : std::string("a\r\n{\"inputs\":\r\n8\r\n[[1,3]]}\r\n0\r\n\r\n"))
    client.Send({&byte, 1});
  EXPECT_TRUE(client.Receive().Is(200, "[[2.0,6.0]]"));
  EXPECT_TRUE(client.Ask(kPredict, Gzipped(kOnes), "Content-Encoding: gzip\r\n").Is(200, "2.0"));
  EXPECT_TRUE(client.Ask(kPredict, kOnes + std::string(1 << 20, ' ')).Is(200, "2.0"));
}

TEST(Http, RefusesWhatIsPastALimitWithoutWaitingForIt) {
  const TestServer server({.max_body_bytes = 1000});
  EXPECT_TRUE(AnswerTo(server, kPost + "Content-Length: 1001\r\n\r\n").Is(413, "1000 bytes"));
  EXPECT_TRUE(AnswerTo(server, kPost + "Transfer-Encoding: chunked\r\n\r\nfff\r\n").Is(413));
  EXPECT_TRUE(AnswerTo(server, kPost + "A: " + std::string(20'000, 'a')).Is(431, "16384"));
  EXPECT_TRUE(AnswerTo(server, kPost + "Transfer-Encoding: gzip\r\n\r\n").Is(400, "chunked"));
  EXPECT_TRUE(AnswerTo(server, "hello\r\n\r\n").Is(400, "not HTTP"));
  EXPECT_TRUE(server.Ask(kPredict, Gzipped(std::string(100'000, ' ')), "Content-Encoding: gzip\r\n")
                  .Is(400, "decompressed"));
}

TEST(Http, DropsASilentClient) {
  const TestServer server({.idle_timeout = Duration::Seconds(0.3)});
  EXPECT_EQ(AnswerTo(server, "").status, 0);
  EXPECT_THAT(AnswerTo(server, kPost + "Content-Length: 9\r\n\r\n{").status,
              testing::AnyOf(408, 0));
}

TEST(Http, RefusesAConnectionTooMany) {
  const TestServer server({.max_connections = 1});
  {
    HttpClient first(server->http_port());
    ASSERT_TRUE(first.Ask("/v2").Is(200));
    EXPECT_TRUE(Eventually([&] { return server.Ask("/v2").Is(503, "too many connections"); }));
  }
  EXPECT_TRUE(Eventually([&] { return server.Ask("/v2").Is(200); }));
}

TEST(Access, NeedsTheKeyForAllButHealthAndThePage) {
  const TestServer server({.api_key = "secret"});
  for (const char* path : {"/", "/page.js", "/v2/health/ready"})
    EXPECT_TRUE(server.Ask(path).Is(200));
  for (const char* path : {"/metrics", "/status", "/v1/models", "/v2", "/page.js/../status"})
    EXPECT_TRUE(server.Ask(path).Is(401));
  for (const std::string key : {"", "secre", "secretsecret", "Secret"})
    EXPECT_TRUE(server.Ask(kPredict, kOnes, "Authorization: Bearer " + key + "\r\n").Is(401));
  EXPECT_TRUE(server.Ask(kPredict, kOnes, "authorization: bearer secret\r\n").Is(200));
}

TEST(Access, KeepsOtherSitesPagesOutWhenThereIsNoKey) {
  const TestServer server;
  EXPECT_TRUE(server.Ask(kPredict, kOnes, "Sec-Fetch-Site: cross-site\r\n").Is(403));
  EXPECT_TRUE(server.Ask(kPredict, kOnes, "Sec-Fetch-Site: same-origin\r\n").Is(200));
  for (const std::string host : {"site.example", "localhost.example:80", "127.0.0.1.example", "[a"})
    EXPECT_TRUE(server.Ask("/status", "", "Host: " + host + "\r\n").Is(403, "Host")) << host;
  for (const std::string host : {"LocalHost:80", "127.0.0.1", "127.0.0.1:80", "[::1]", "[::1]:80"})
    EXPECT_TRUE(server.Ask("/status", "", "Host: " + host + "\r\n").Is(200)) << host;
  EXPECT_THAT(server.Ask("/").head, HasSubstr("default-src 'self'"));
}

TEST(Paths, ArePercentDecoded) {
  const TestServer server;
  EXPECT_TRUE(server.Ask("/v1/mode%6Cs/%6d/").Is(200, "AVAILABLE"));
  for (const char* path : {"/v1/models/m%", "/v1/models/m%6", "/v1/models/%zzm", "/%%6d"})
    EXPECT_TRUE(server.Ask(path).Is(400, "hexadecimal")) << path;
  EXPECT_TRUE(server.Ask("status").Is(400, "not a path"));
}

TEST(Access, CanNeedTls) {
  const TlsFiles files = NewTlsFiles();
  const TestServer server({.tls_certificate = files.certificate, .tls_key = files.key});
  EXPECT_TRUE(HttpClient(server->http_port(), true).Ask(kPredict, kOnes).Is(200, "2.0"));
  EXPECT_EQ(server.Ask(kPredict, kOnes).status, 0);
  EXPECT_ERROR(kUnavailable, "HTTPS",
               serving::ModelServer::Start({.models = {{"m", Sampler()}},
                                            .http_port = 0,
                                            .tls_certificate = files.certificate,
                                            .tls_key = NewTlsFiles().key}));
}

}  // namespace
}  // namespace runnel::test
