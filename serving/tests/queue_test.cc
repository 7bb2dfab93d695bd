// Batching, overload, cancellation and draining.

#include <deque>

#include <absl/strings/str_cat.h>

#include "runnel/serving/tests/test_server.h"

namespace runnel::test {
namespace {

class Queue : public testing::Test {
 protected:
  // Keeps the worker busy, so that the requests that follow must wait.
  void SetUp() override {
    endless->Send(HttpRequest(kPredict, kEndless));
    ASSERT_TRUE(server.Reports(R"(runnel_batch_size_count{model="m"} 1)"));
  }

  void Enqueue(const std::string& signature, const std::string& instances) {
    clients.emplace_back(server->http_port())
        .Send(HttpRequest(kPredict, absl::StrCat(R"({"signature_name":")", signature,
                                                 R"(","instances":)", instances, "}")));
    ASSERT_TRUE(server.Reports(absl::StrCat(R"(runnel_queue_length{model="m"} )", clients.size())));
  }

  const TestServer server{{.max_batch = 4, .max_queue = 4}};
  std::unique_ptr<HttpClient> endless = std::make_unique<HttpClient>(server->http_port());
  std::deque<HttpClient> clients;
};

TEST_F(Queue, JoinsWaitingRequestsUpToTheLimit) {
  for (const char* ids : {"[0]", "[1,2]", "[2,2]", "[1]"}) Enqueue("lookup", ids);
  endless.reset();
  for (int i = 0; const char* values : {"[10]", "[11,12]", "[12,12]", "[11]"})
    EXPECT_TRUE(clients[i++].Receive().Is(200, values));
  EXPECT_TRUE(server.Reports(R"(runnel_batch_size_count{model="m"} 3)"));
  EXPECT_TRUE(server.Reports(R"(runnel_batch_size_sum{model="m"} 7)"));
}

TEST_F(Queue, KeepsRowsThatDependOnEachOtherApart) {
  Enqueue("centered", "[[1,2],[3,6]]");
  Enqueue("centered", "[[100,200]]");
  endless.reset();
  EXPECT_TRUE(clients[0].Receive().Is(200, "[[-1.0,-2.0],[1.0,2.0]]"));
  EXPECT_TRUE(clients[1].Receive().Is(200, "[[0.0,0.0]]"));
  EXPECT_TRUE(server.Ask("/status").Is(200, "rows may depend on each other"));
}

TEST_F(Queue, LetsOneBadRequestFailAlone) {
  for (const char* ids : {"[0]", "[3]", "[2]"}) Enqueue("lookup", ids);
  endless.reset();
  EXPECT_TRUE(clients[0].Receive().Is(200, "[10]"));
  EXPECT_TRUE(clients[1].Receive().Is(400));
  EXPECT_TRUE(clients[2].Receive().Is(200, "[12]"));
  EXPECT_TRUE(server.Reports(R"(runnel_requests_total{model="m"} 4)"));
  EXPECT_TRUE(
      server.Reports(R"(runnel_request_errors_total{code="INVALID_ARGUMENT",model="m"} 1)"));
}

TEST_F(Queue, RefusesWhenItIsFull) {
  for (int i = 0; i < 4; ++i) Enqueue("lookup", "[0]");
  const HttpAnswer refusal = server.Ask(kPredict, R"({"inputs":[[1,2]]})");
  EXPECT_TRUE(refusal.Is(503, "queue is full"));
  EXPECT_THAT(refusal.head, testing::HasSubstr("Retry-After"));
  EXPECT_TRUE(server.Ask("/v2/health/ready").Is(200));
}

TEST_F(Queue, AnswersWhatWaitsBeforeItStops) {
  Enqueue("lookup", "[1]");
  const int port = server->http_port();
  const std::jthread stopping([this] { server->Stop(); });
  EXPECT_TRUE(Eventually([port] {
    try {
      return HttpClient(port).Ask("/v2/health/live").status < 0;
    } catch (const std::runtime_error&) {
      return true;
    }
  }));
  endless.reset();
  const HttpAnswer answer = clients[0].Receive();
  EXPECT_TRUE(answer.Is(200, "[11]"));
  EXPECT_THAT(answer.head, testing::HasSubstr("Connection: close"));
  clients.clear();
}

TEST(Draining, CancelsWhatOutlastsItsTime) {
  const TestServer server({.drain_timeout = Duration::Seconds(0.01)});
  HttpClient client(server->http_port());
  client.Send(HttpRequest(kPredict, kEndless));
  ASSERT_TRUE(server.Reports(R"(runnel_batch_size_count{model="m"} 1)"));
  server->Stop();
  EXPECT_EQ(client.Receive().status, 0);
}

}  // namespace
}  // namespace runnel::test
