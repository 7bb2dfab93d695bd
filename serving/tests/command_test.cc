// Runs `runnel serve` as a user would.

#include "runnel/serving/tests/test_server.h"

namespace runnel::test {
namespace {

TEST(ServeCommand, AnswersWhatIsUnderWayAfterSigterm) {
  const Process process("cli/runnel", {"serve", "--model", "m=" + Sampler(), "--http-port", "0",
                                       "--api-key", "secret"});
  HttpClient client(HttpPortOf(process));
  EXPECT_TRUE(HttpClient(HttpPortOf(process)).Ask("/v2").Is(401));
  const std::string body = R"({"inputs":[[1,2]]})";
  const std::string request =
      HttpRequest(kPredict, body, "Authorization: Bearer secret\r\nExpect: 100-continue\r\n");
  client.Send(request.substr(0, request.size() - body.size()));
  ASSERT_TRUE(client.Receive().Is(100));
  process.Kill(SIGTERM);
  client.Send(body);
  EXPECT_TRUE(client.Receive().Is(200, "[[2.0,4.0]]"));
  EXPECT_TRUE(process.Ends(0, "serving version 1"));
}

TEST(ServeCommand, TellsAFailureFromAMisuse) {
  const auto serve = [](const std::string& flag) {
    return Process("cli/runnel", {"serve", "--http-port=0", flag});
  };
  EXPECT_TRUE(serve("--threads=1").Ends(2, "--model"));
  EXPECT_TRUE(serve("--model=nowhere").Ends(2, "NAME=PATH"));
  EXPECT_TRUE(serve("--model=m=nowhere").Ends(1, "does not exist"));
  EXPECT_TRUE(serve("--help").Ends(0, "--rest_api_port"));
}

}  // namespace
}  // namespace runnel::test
