// Runs the subcommands for text models as a user would.

#include <gmock/gmock.h>

#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/process.h"
#include "runnel/text/test_folders.h"

namespace runnel {
namespace {

constexpr const char* kTexts = "text/testdata/texts.json";

test::Process Runnel(const std::vector<std::string>& arguments) {
  return {"cli/runnel", arguments};
}

TEST(Tokenize, PrintsTheIds) {
  EXPECT_TRUE(Runnel({"tokenize", "text/testdata/tokenizer.json", "--texts", kTexts, "--json"})
                  .Ends(0, R"({"ids":[[0,4,6,4,23,30,2],[0,2],)"));
}

TEST(Embed, WritesARowForEachText) {
  const std::string folder = test::CopyOfModel({"bert", "embedders/mean"});
  const std::string out = folder + "/out.npy";
  ASSERT_TRUE(Runnel({"embed", folder, "--texts", kTexts, "--out", out, "--json"})
                  .Ends(0, R"({"rows":5,"width":16,)"));
  EXPECT_TRUE(test::Holds(ReadNpy(out), ReadNpy(folder + "/vectors.npy"), 2e-5));
}

TEST(Embed, TellsAFailureFromAMisuse) {
  const std::string folder = test::CopyOfModel({"bert"});
  const std::string texts = folder + "/texts.json";
  const std::string out = folder + "/out.npy";
  test::WriteBytes(texts, R"(["a", 1])");
  EXPECT_TRUE(Runnel({"embed", folder, "--texts", texts, "--out", out}).Ends(1, "strings"));
  EXPECT_TRUE(Runnel({"embed", "nowhere", "--texts", kTexts, "--out", out}).Ends(1, "NOT_FOUND"));
  EXPECT_TRUE(Runnel({"embed", folder, "--texts", texts}).Ends(2, "--out"));
  EXPECT_TRUE(Runnel({"embed", folder, "--texts", texts, "--out", texts}).Ends(2, "overwrite"));
}

TEST(Generate, PrintsATextOrItsRecord) {
  const std::string folder = test::CopyOfModel({"gpt2"});
  const test::Process record =
      Runnel({"generate", folder, "--prompt", "ab", "--max-tokens", "9", "--top-k", "20", "--seed",
              "4", "--weights", "int8", "--json"});
  ASSERT_TRUE(record.Ends(0, R"({"prompt_ids":[0,4,5,2],"ids":[)"));
  const test::Process plain = Runnel({"generate", folder, "--prompt", "ab", "--max-tokens", "9",
                                      "--top-k", "20", "--seed", "4", "--weights", "int8"});
  ASSERT_TRUE(plain.Ends(0, "\n"));
  const std::string text = plain.output().substr(0, plain.output().size() - 1);
  EXPECT_GT(text.size(), 9);
  EXPECT_THAT(record.output(), testing::HasSubstr(text + R"(","stop_reason":"max_tokens",)"));
}

TEST(Generate, ChatsUntilTheContextIsFull) {
  const std::string folder = test::CopyOfModel({"llama"});
  test::WriteBytes(folder + "/chat_template.jinja",
                   "{% for m in messages %}{{ m.role[0] }} {{ m.content }} {% endfor %}");
  EXPECT_TRUE(Runnel({"generate", folder, "--chat", "--system", "a", "--prompt", "b", "--json"})
                  .Ends(0, R"({"prompt_ids":[22,4,24,5],)"));
  // Each turn fits alone.
  test::WriteBytes(folder + "/turns", "abcdefghijk\r\n\nabcdefghijkl\n");
  const std::string chat = "cli/runnel generate $0 --chat --max-tokens 1 <$0/turns";
  EXPECT_TRUE(test::Process("/bin/sh", {"-c", chat, folder}).Ends(1, "context is 24"));
}

TEST(Generate, TakesAnAdapterAsPerplexityDoes) {
  const std::string folder = test::CopyOfModel({"gpt2"});
  std::vector<std::string> commands[] = {
      {"generate", folder, "--prompt=ab", "--temperature=1", "--weights=int4"},
      {"perplexity", folder, "--file", folder + "/letters.txt", "--context=140"}};
  for (std::vector<std::string>& arguments : commands) {
    const test::Process without = Runnel(arguments);
    arguments.emplace_back("--adapter=text/finetune/testdata/gpt2");
    const test::Process with = Runnel(arguments);
    ASSERT_EQ(without.Wait(), 0);
    ASSERT_EQ(with.Wait(), 0);
    EXPECT_NE(with.output(), without.output());
  }
}

TEST(Generate, TellsAFailureFromAMisuse) {
  const std::string folder = test::CopyOfModel({"llama"});
  EXPECT_TRUE(Runnel({"generate", folder, "--prompt", std::string(23, 'a')}).Ends(1, "25 tokens"));
  EXPECT_TRUE(Runnel({"generate", folder, "--prompt=a", "--chat"}).Ends(1, "NOT_FOUND"));
  EXPECT_TRUE(Runnel({"generate", folder, "--prompt=a", "--adapter", folder}).Ends(1, "adapter"));
  EXPECT_TRUE(Runnel({"generate", folder}).Ends(2, "--prompt"));
  EXPECT_TRUE(Runnel({"generate", folder, "--prompt=a", "--top-p=2"}).Ends(2, "--top-p"));
  EXPECT_TRUE(Runnel({"generate", folder, "--prompt=a", "--weights=int2"}).Ends(2, "--weights"));
}

TEST(Perplexity, IsThatOfTransformers) {
  const std::string folder = test::CopyOfModel({"gpt2"});
  const test::Process process = Runnel({"perplexity", folder, "--file", folder + "/letters.txt",
                                        "--context", "140", "--weights", "f32", "--json"});
  ASSERT_TRUE(process.Ends(0, R"("tokens":278})"));
  const std::string output = process.output();
  EXPECT_NEAR(std::stod(output.substr(output.find(':') + 1)),
              std::stod(test::ReadBytes(folder + "/perplexity.json")), 1e-3);
}

TEST(Perplexity, RefusesWhatItCannotScore) {
  const auto score = [](const char* model, const char* context) {
    return Runnel(
        {"perplexity", test::CopyOfModel({model}), "--file", kTexts, "--context", context});
  };
  EXPECT_TRUE(score("bert", "8").Ends(1, "does not predict"));
  EXPECT_TRUE(score("llama", "25").Ends(1, "limit of 24"));
  EXPECT_TRUE(score("gpt2", "150").Ends(1, "fewer than --context"));
  EXPECT_TRUE(score("gpt2", "1").Ends(2, "--context"));
}

}  // namespace
}  // namespace runnel
