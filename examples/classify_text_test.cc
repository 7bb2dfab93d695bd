// Runs the text classifier as a user would.

#include <random>

#include <gtest/gtest.h>

#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace {

namespace test = runnel::test;
using test::Process;

constexpr const char* kProgram = "examples/classify_text";

std::string FileOf(const std::string& text) {
  const std::string path = test::NewFolder() + "/lines.tsv";
  test::WriteBytes(path, text);
  return path;
}

// Both classes have the same words, so only their order tells who chased whom.
std::string Chases(int lines, unsigned seed) {
  std::mt19937 random(seed);
  std::string text;
  for (int i = 0; i < lines; ++i) {
    const bool is_cat = random() % 2 == 0;
    text += is_cat ? "0\t" : "1\t";
    for (const char* word : {is_cat ? "Cat" : "dog", "chases", is_cat ? "dog" : "cat"}) {
      for (unsigned left = random() % 5; left > 0; --left)
        text += "w" + std::to_string(random() % 30) + " ";
      text += std::string(word) + " ";
    }
    text += "\r\n";
  }
  return text;
}

TEST(ClassifyText, LearnsStopsAndResumesAsIfNeverKilled) {
  const std::string examples = FileOf(Chases(1500, 1));
  const std::string held_out = FileOf(Chases(200, 2));
  const std::string whole = test::NewFolder();
  const std::string label = "best validation accuracy: ";
  const Process first(kProgram, {examples, held_out, "2", whole});
  ASSERT_TRUE(first.Ends(0, label));
  const std::string output = first.output();
  EXPECT_GT(std::stod(output.substr(output.find(label) + label.size())), 0.97);

  const std::string parts = test::NewFolder();
  const Process killed(kProgram, {examples, held_out, "2", parts});
  ASSERT_TRUE(killed.Prints("epoch 1: "));
  killed.Kill();
  killed.Wait();
  ASSERT_TRUE(Process(kProgram, {examples, held_out, "2", parts}).Ends(0, "resumed from"));
  const std::string weights = test::FilesIn(whole).at(1);
  ASSERT_NE(weights.find(".data-"), std::string::npos);
  EXPECT_TRUE(test::ReadBytes(parts + "/" + weights) == test::ReadBytes(whole + "/" + weights));

  const Process finished(kProgram, {examples, held_out, "2", whole});
  EXPECT_TRUE(finished.Ends(0, label));
  EXPECT_EQ(finished.output().find("epoch "), std::string::npos);
}

TEST(ClassifyText, SaysWhatIsWrongWithAFile) {
  const std::string good = FileOf("0\tone\n1\t\n");
  const auto run = [&](const std::string& path) {
    return Process(kProgram, {path, good, "2", test::NewFolder()});
  };
  EXPECT_TRUE(run(FileOf("1,one\n")).Ends(1, "1,one"));
  EXPECT_TRUE(run(FileOf("2\tone\n")).Ends(1, "[0, 2)"));
  EXPECT_TRUE(run(FileOf("\n")).Ends(1, "a line is blank"));
  EXPECT_TRUE(run(FileOf("")).Ends(1, "has no lines"));
  EXPECT_TRUE(run("missing.tsv").Ends(1, "missing.tsv"));
  EXPECT_TRUE(run(FileOf("0\t\n")).Ends(0, "best validation accuracy"));
  EXPECT_TRUE(Process(kProgram, {good}).Ends(2, "usage"));
}

}  // namespace
