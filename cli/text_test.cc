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

}  // namespace
}  // namespace runnel
