// Runs the subcommands for text models as a user would.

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
