// Runs the transformer and the fine-tuning example as a user would.

#include <gtest/gtest.h>

#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace {

namespace test = runnel::test;
using test::Process;

Process Transformer(const std::string& text, const char* steps) {
  const std::string path = test::NewFolder() + "/text.txt";
  test::WriteBytes(path, text);
  return {"examples/char_transformer", {path, "--steps", steps, "--sample", "100"}};
}

double NumberAfter(const std::string& label, const Process& process) {
  const std::string output = process.output();
  return std::stod(output.substr(output.rfind(label) + label.size()));
}

TEST(CharTransformer, LearnsARhymeAndRecitesIt) {
  std::string text;
  for (int i = 0; i < 100; ++i) text += "größer, weiter, 漢字.\n";
  const Process process = Transformer(text, "80");
  ASSERT_TRUE(process.Ends(0, "größer, weiter, 漢字.\ngrößer, weiter, 漢字.\n"));
  EXPECT_LT(NumberAfter("held-out loss: ", process), 0.3);
}

TEST(CharTransformer, TakesAnyTextOrSaysWhyNot) {
  EXPECT_TRUE(Transformer("Twenty-five characters...", "1").Ends(0, "held-out loss"));
  EXPECT_TRUE(Transformer("Latin-1 has caf\xE9 like this.", "1").Ends(1, "is not UTF-8"));
  EXPECT_TRUE(Transformer("", "1").Ends(1, "at least 20 characters"));
  EXPECT_TRUE(
      Process("examples/char_transformer", {"missing.txt"}).Ends(1, "cannot read missing.txt"));
}

TEST(FineTune, TeachesAnExportedModelAndExportsItAgain) {
  const std::string upright = test::NewFolder();
  const std::string tuned = test::NewFolder();
  ASSERT_TRUE(Process("examples/fashion_mnist",
                      {"--logdir", test::NewFolder(), "--max-steps", "20", "--export", upright})
                  .Ends(0, "exported"));
  const Process first("examples/fine_tune", {upright, "--steps", "40", "--export", tuned});
  ASSERT_TRUE(first.Ends(0, "exported"));
  EXPECT_GT(NumberAfter("after: ", first), NumberAfter("before: ", first) + 0.3);

  const Process second("examples/fine_tune", {tuned, "--steps", "0"});
  ASSERT_TRUE(second.Ends(0, "after: "));
  EXPECT_EQ(NumberAfter("before: ", second), NumberAfter("after: ", first));
}

}  // namespace
