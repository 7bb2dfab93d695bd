// Runs `runnel serve` as a user would.

#include "runnel/serving/tests/test_server.h"

namespace runnel::test {
namespace {

int HttpPortOf(const Process& process) {
  constexpr std::string_view kStart = "serving at http://127.0.0.1:";
  EXPECT_TRUE(process.Prints(std::string(kStart)));
  const std::string output = process.output();
  return std::stoi(output.substr(output.find(kStart) + kStart.size()));
}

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

TEST(ServeCommand, TakesTensorFlowServingsFlags) {
  const std::string folder = NewFolder();
  WriteScaler(folder + "/7", 7);
  const Process process("cli/runnel", {"serve", "--model_name=m", "--model_base_path=" + folder,
                                       "--port=0", "--http-port=0", "--enable_batching=true"});
  EXPECT_TRUE(HttpClient(HttpPortOf(process)).Ask("/v1/models/m").Is(200, R"("version":"7")"));
  EXPECT_TRUE(process.Prints("serving gRPC at 127.0.0.1:"));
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
