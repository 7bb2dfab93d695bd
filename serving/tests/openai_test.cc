#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "runnel/serving/protocols/stop_filter.h"
#include "runnel/serving/tests/test_server.h"
#include "runnel/testing/graphs.h"
#include "runnel/text/text.h"

namespace runnel::test {
namespace {

namespace json = boost::json;

constexpr const char* kChat = "/v1/chat/completions";

class OpenAi : public testing::Test {
 protected:
  HttpAnswer Complete(const std::string& members) const {
    return server.Ask("/v1/completions", R"({"model":"writer",)" + members + "}");
  }

  // What the model writes with no server.
  static std::string Expected(const std::string& prompt, int64_t tokens, uint64_t seed) {
    text::Generation generation(*text::LanguageModel::Load(TinyLanguageModel()));
    EXPECT_OK(generation.Start(
        prompt, {.max_tokens = tokens, .temperature = 1, .seed = seed, .ignore_eos = true}));
    std::string text;
    while (!generation.done()) text += *generation.Next();
    return text;
  }

  static std::string Drawing(const std::string& prompt, int64_t tokens, uint64_t seed) {
    return absl::StrCat(R"("temperature":1,"ignore_eos":true,"prompt":")", prompt,
                        R"(","max_tokens":)", tokens, R"(,"seed":)", seed);
  }

  const TestServer server{
      {.models = {{"writer", TinyLanguageModel()}, {"org/embedder", TinyEmbedder()}},
       .max_batch = 3}};
};

TEST_F(OpenAi, ListsTheModels) {
  EXPECT_EQ(server.Ask("/v1/models").Json().at_pointer("/data/1/id"), "writer");
  EXPECT_EQ(server.Ask("/v1/models/org%2Fembedder").Json().at("object"), "model");
}

TEST_F(OpenAi, EmbedsAsFloatsOrBase64) {
  std::vector<int64_t> counts;
  const std::vector<double> expected =
      Numbers(*text::Embedder::Load(TinyEmbedder())
                   ->Embed(std::vector<std::string>{"a b", "river"}, {.token_counts = &counts}));
  EXPECT_THAT(counts, testing::ElementsAre(testing::Gt(2), 7));
  const auto embed = [&](const std::string& members) {
    return server.Ask("/v1/embeddings", R"({"model":"org/embedder",)" + members + "}").Json();
  };
  const json::value both = embed(R"("input":["a b","river"])");
  EXPECT_EQ(both.at_pointer("/usage/total_tokens"), counts[0] + counts[1]);
  std::string bytes;
  ASSERT_TRUE(absl::Base64Unescape(embed(R"("input":"river","encoding_format":"base64")")
                                       .at_pointer("/data/0/embedding")
                                       .as_string(),
                                   &bytes));
  ASSERT_EQ(bytes.size(), 16 * sizeof(float));
  for (int i = 0; i < 16; ++i) {
    EXPECT_NEAR(both.at_pointer("/data/1/embedding").at(i).as_double(), expected[16 + i], 1e-5);
    EXPECT_NEAR(reinterpret_cast<const float*>(bytes.data())[i], expected[16 + i], 1e-5);
  }
  const json::value cut =
      embed(R"("input":"river","dimensions":1)").at_pointer("/data/0/embedding");
  EXPECT_EQ(cut, json::array(1, std::copysign(1.0, expected[16])));
}

TEST_F(OpenAi, WritesEachTextAsItWouldAlone) {
  std::vector<std::jthread> clients;
  for (int i = 0; i < 8; ++i) {
    // Later rounds find their prompts in the caches of earlier ones.
    const std::string prompt = std::string("abcdefghijklmnop").substr(0, 2 * i + 1);
    clients.emplace_back([this, i, prompt, expected = Expected(prompt, 40 - 4 * i, i)] {
      for (int round = 0; round < 3; ++round) {
        const json::value answer = Complete(Drawing(prompt, 40 - 4 * i, i)).Json();
        EXPECT_EQ(answer.at_pointer("/choices/0/text").as_string(), expected);
        EXPECT_EQ(answer.at_pointer("/choices/0/finish_reason"), "length");
        EXPECT_EQ(answer.at_pointer("/usage/completion_tokens"), 40 - 4 * i);
      }
    });
  }
}

TEST_F(OpenAi, GivesSeveralChoicesAndStopsAtAString) {
  const json::value five = Complete(Drawing("ab", 20, 1) + R"(,"n":5,"echo":true)").Json();
  EXPECT_EQ(five.at_pointer("/choices/4/text").as_string(), "ab" + Expected("ab", 20, 5));
  const std::string whole = Expected("ab", 20, 1);
  const std::string stop = whole.substr(8, 3);
  const json::value cut = Complete(Drawing("ab", 20, 1) + R"(,"stop":[")" + stop + "\"]").Json();
  EXPECT_EQ(cut.at_pointer("/choices/0/text").as_string(), whole.substr(0, whole.find(stop)));
  EXPECT_EQ(cut.at_pointer("/choices/0/finish_reason"), "stop");
}

TEST_F(OpenAi, StreamsWhatItWouldSayAtOnce) {
  const std::string request = R"({"model":"writer","temperature":1,"seed":3,"ignore_eos":true,
      "max_completion_tokens":12,"messages":[{"role":"developer","content":"a"},
      {"role":"user","content":[{"type":"text","text":"b"}]}])";
  const json::value whole = server.Ask(kChat, request + "}").Json();
  const HttpAnswer stream =
      server.Ask(kChat, request + R"(,"stream":true,"stream_options":{"include_usage":true}})");
  EXPECT_THAT(stream.head, testing::HasSubstr("text/event-stream"));
  ASSERT_THAT(stream.body, testing::EndsWith("\n\ndata: [DONE]\n\n"));
  std::vector<json::value> events;
  for (const std::string_view event : absl::StrSplit(stream.body, "\n\n")) {
    if (event.starts_with("data: {")) events.push_back(json::parse(event.substr(6)));
  }
  ASSERT_GT(events.size(), 6);
  std::string text;
  for (size_t i = 0; i + 2 < events.size(); ++i)
    text += events[i].at_pointer("/choices/0/delta/content").as_string();
  EXPECT_EQ(text, whole.at_pointer("/choices/0/message/content").as_string());
  EXPECT_EQ(events[0].at_pointer("/choices/0/delta/role"), "assistant");
  EXPECT_EQ(events.end()[-2].at_pointer("/choices/0/finish_reason"), "length");
  EXPECT_EQ(events.back().at("usage"), whole.at("usage"));
}

TEST_F(OpenAi, RefusesWhatItWouldOtherwiseIgnore) {
  EXPECT_TRUE(Complete(R"("prompt":"a","logit_bias":{"1":5})").Is(400, "'logit_bias' is not"));
  EXPECT_TRUE(Complete(R"("prompt":"a","logit_bias":{},"user":"b")").Is(200));
  EXPECT_TRUE(Complete(R"("prompt":"a","temperature":3)").Is(400, "'temperature'"));
  EXPECT_TRUE(Complete(R"("prompt":[1,100000])").Is(400));
  EXPECT_TRUE(Complete(R"("prompt":")" + std::string(500, 'a') + '"').Is(400, "context"));
  EXPECT_TRUE(server.Ask(kChat, R"({"model":"writer","messages":[{"role":"tool","content":""}]})")
                  .Is(400, "message 0"));
  EXPECT_TRUE(server.Ask(kChat, R"({"model":"org/embedder"})").Is(400, "not a language model"));
  EXPECT_TRUE(server.Ask("/v1/models/writer:predict", R"({"inputs":1})").Is(400, "/v1/chat"));
  EXPECT_EQ(server.Ask(kChat, R"({"model":"other"})").Json().at_pointer("/error/code"),
            "model_not_found");
}

TEST(StopFilter, HoldsBackOnlyWhatMayBeginAStop) {
  serving::internal::StopFilter filter({"END", "\n\n"});
  EXPECT_EQ(filter.Next("an E"), "an ");
  EXPECT_EQ(filter.Next("Nd\n"), "ENd");
  EXPECT_FALSE(filter.has_stopped());
  EXPECT_EQ(filter.Next("x EN"), "\nx ");
  EXPECT_EQ(filter.Next("D more"), "");
  EXPECT_TRUE(filter.has_stopped());
  EXPECT_EQ(filter.Finish(), "");
}

}  // namespace
}  // namespace runnel::test
