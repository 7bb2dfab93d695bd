#include <filesystem>

#include "runnel/serving/tests/test_server.h"

namespace runnel::test {
namespace {

namespace fs = std::filesystem;
using serving::ModelServer;

constexpr const char* kOnes = R"({"inputs":[[1,1]]})";
constexpr Duration kSoon = Duration::Seconds(0.01);

// Version N multiplies by N.
std::string FolderOfVersions(std::initializer_list<int> numbers) {
  std::string folder = NewFolder();
  for (const int number : numbers)
    WriteScaler(folder + "/" + std::to_string(number), static_cast<float>(number));
  return folder;
}

TEST(Versions, TakeOverWithNoFailedRequest) {
  const std::string folder = FolderOfVersions({1});
  TestServer server({.models = {{"m", folder}}, .poll_interval = kSoon});
  std::vector<std::jthread> clients(4);
  for (std::jthread& each : clients) {
    each = std::jthread([&] {
      HttpClient client(server->http_port());
      for (double last = 1; last < 10;) {
        const HttpAnswer answer = client.Ask(kPredict, kOnes);
        ASSERT_TRUE(answer.Is(200));
        const double factor = answer.Json().at_pointer("/outputs/0/1").as_double();
        ASSERT_GE(factor, std::exchange(last, factor));
      }
    });
  }
  for (const int number : {2, 3, 10}) {
    WriteScaler(folder + "/" + std::to_string(number), static_cast<float>(number));
    ASSERT_TRUE(server.Logs("serving version " + std::to_string(number)));
  }
  clients.clear();
  EXPECT_TRUE(server.Ask("/v1/models/m/versions/3").Is(200, "END"));
  EXPECT_TRUE(server.Ask("/v1/models/m/versions/3:predict", kOnes).Is(404));
  fs::remove_all(folder + "/10");
  EXPECT_TRUE(Eventually([&] { return server.Ask(kPredict, kOnes).Is(200, "3.0"); }));
}

TEST(Versions, LeaveTheOldOneServingWhileOneIsHalfCopied) {
  const std::string folder = FolderOfVersions({1});
  TestServer server({.models = {{"m", folder}}, .poll_interval = kSoon});
  const std::string whole = ReadBytes(WriteScaler(NewFolder() + "/m", 2) + "/saved_model.pb");
  const std::string half = NewFolder();
  WriteBytes(half + "/saved_model.pb", whole.substr(0, whole.size() / 2));
  fs::rename(half, folder + "/2");
  ASSERT_TRUE(server.Logs("version 2 will be tried again"));
  EXPECT_TRUE(Eventually([&] { return server.Ask("/v1/models/m").Is(200, "saved_model.pb"); }));
  EXPECT_TRUE(server.Ask(kPredict, kOnes).Is(200, "1.0"));
  WriteBytes(folder + "/2/saved_model.pb", whole);
  EXPECT_TRUE(Eventually([&] { return server.Ask(kPredict, kOnes).Is(200, "2.0"); }));
}

TEST(Versions, OutliveWeightsThatAreOverwrittenInPlace) {
  const std::string folder = NewFolder();
  fs::copy(TinyLanguageModel(), folder);
  const TestServer server({.models = {{"m", folder}}, .poll_interval = kForever});
  const auto text = [&] {
    return server.Ask("/v1/completions", R"({"model":"m","prompt":"ab","temperature":1,"seed":1})")
        .Json()
        .at_pointer("/choices/0/text");
  };
  const boost::json::value before = text();
  fs::resize_file(folder + "/model.safetensors", 0);
  EXPECT_EQ(text(), before);
}

TEST(Versions, AreAwaitedInAnEmptyFolder) {
  const std::string folder = NewFolder();
  const TestServer server({.models = {{"m", folder}}, .poll_interval = kSoon});
  EXPECT_TRUE(server.Ask("/v2/health/ready").Is(400));
  EXPECT_TRUE(server.Ask(kPredict, kOnes).Is(503, "no version"));
  WriteScaler(folder + "/5", 5);
  EXPECT_TRUE(Eventually([&] { return server.Ask("/v2/health/ready").Is(200); }));
}

TEST(Versions, FollowAConfigFile) {
  const std::string file = NewFolder() + "/models.config";
  WriteBytes(file,
             "model_config_list { config { name: 'm' model_platform: 'tensorflow' "
             "base_path: '" +
                 FolderOfVersions({1, 2, 3}) +
                 "' "
                 "model_version_policy { specific { versions: 1 versions: 2 } } "
                 "version_labels { key: 'stable' value: 1 } } }");
  const TestServer server({.models = *serving::ReadModelConfigFile(file)});
  EXPECT_TRUE(server.Ask(kPredict, kOnes).Is(200, "2.0"));
  EXPECT_TRUE(server.Ask("/v1/models/m/labels/stable:predict", kOnes).Is(200, "1.0"));
  EXPECT_TRUE(server.Ask("/v1/models/m/labels/canary:predict", kOnes).Is(400, "no label"));

  ASSERT_OK(server->SetModels({{"n", FolderOfVersions({4})}}));
  EXPECT_TRUE(server.Ask(kPredict, kOnes).Is(404));
  EXPECT_TRUE(server.Ask("/v1/models/n:predict", kOnes).Is(200, "4.0"));
  WriteBytes(file, "model_config_list { config { nmae: 'm' } }");
  EXPECT_ERROR(kInvalidArgument, "nmae", serving::ReadModelConfigFile(file));
}

TEST(Start, FailsForWhatCannotBeServed) {
  const auto start = [](const std::vector<serving::ModelConfig>& models, int port = 0) {
    return ModelServer::Start({.models = models, .http_port = port, .log = [](const auto&) {}});
  };
  const std::string folder = NewFolder();
  WriteBytes(folder + "/notes.md", "");
  EXPECT_ERROR(kInvalidArgument, "no model", start({}));
  EXPECT_ERROR(kNotFound, "does not exist", start({{"m", folder + "/none"}}));
  EXPECT_ERROR(kNotFound, "has no model", start({{"m", folder}}));
  EXPECT_ERROR(kInvalidArgument, "two models", start({{"m", Sampler()}, {"m", Sampler()}}));
  EXPECT_ERROR(kUnavailable, "in use", start({{"m", Sampler()}}, TestServer()->http_port()));
}

}  // namespace
}  // namespace runnel::test
