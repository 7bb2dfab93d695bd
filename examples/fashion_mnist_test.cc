// Runs the example as a user would.

#include <array>
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include <gtest/gtest.h>
#include <zlib.h>

#include "examples/small_clothes.h"
#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace {

namespace fs = std::filesystem;
namespace test = runnel::test;
using examples::Idx;
using examples::SmallDataSet;
using Strings = std::vector<std::string>;

constexpr const char* kProgram = "examples/fashion_mnist";

struct Example : test::Process {
  explicit Example(const Strings& arguments) : Process(kProgram, arguments) {}
};

std::string Gzipped(const std::string& bytes) {
  const std::string path = test::NewFolder() + "/file.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return test::ReadBytes(path);
}

double AccuracyIn(const std::string& output) {
  const std::string label = "\ntest accuracy: ";
  return std::stod(output.substr(output.rfind(label) + label.size()));
}

TEST(FashionMnist, LearnsTheRealDataOnOneDnnAndOnThePortableKernels) {
  const Example fast({"--logdir", test::NewFolder(), "--max-steps", "100", "--kernels", "onednn"});
  ASSERT_TRUE(fast.Ends(0, "matmuls run on: onednn\n["));
  const Example portable(
      {"--logdir", test::NewFolder(), "--max-steps", "100", "--kernels", "builtin"});
  ASSERT_TRUE(portable.Ends(0, "matmuls run on: portable\n["));
  EXPECT_GT(AccuracyIn(fast.output()), 0.8);
  EXPECT_NEAR(AccuracyIn(portable.output()), AccuracyIn(fast.output()), 0.02);
  EXPECT_NE(fast.output().find("step 100/100  loss 0."), std::string::npos);
}

TEST(FashionMnist, KilledAgainAndAgainEndsWithTheSameWeights) {
  const std::string data = SmallDataSet();
  const auto arguments = [&](const std::string& logdir) {
    return Strings{"--data-dir",         data, "--logdir", logdir, "--max-steps", "24",
                   "--save-every-steps", "1",  "--keep",   "2"};
  };
  const std::string calm = test::NewFolder();
  ASSERT_TRUE(Example(arguments(calm)).Ends(0, "test accuracy"));

  const std::string stormy = test::NewFolder();
  std::mt19937 random(2);
  for (int round = 0; round < 10; ++round) {
    const Example example(arguments(stormy));
    const auto has_printed = [&](const char* text) {
      return example.output().find(text) != std::string::npos;
    };
    while (!has_printed("checkpoints") && !has_printed("error"))
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 200));
    example.Kill();
    EXPECT_LE(example.Wait(), 0) << example.output();
  }
  ASSERT_TRUE(Example(arguments(stormy)).Ends(0, "test accuracy"));
  ASSERT_TRUE(Example(arguments(stormy)).Ends(0, "resumed from step 24\n"));

  const auto lasting_files = [](const std::string& folder) {
    Strings files = test::FilesIn(folder);
    std::erase_if(files, [](const std::string& name) { return name.starts_with("events."); });
    return files;
  };
  ASSERT_EQ(lasting_files(stormy), lasting_files(calm));
  for (const std::string& file : lasting_files(calm)) {
    EXPECT_TRUE(test::ReadBytes(fs::path(stormy) / file) == test::ReadBytes(fs::path(calm) / file))
        << file;
  }
}

TEST(FashionMnist, KeepsOutASecondRunAndSavesWhenTerminated) {
  const std::string logdir = test::NewFolder();
  const Strings arguments = {"--data-dir", SmallDataSet(), "--logdir",
                             logdir,       "--max-steps",  "1000000"};
  const Example first(arguments);
  while (first.output().find("run on") == std::string::npos &&
         first.output().find("error") == std::string::npos)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_TRUE(Example(arguments).Ends(1, "ALREADY_EXISTS: another chief"));
  first.Kill(SIGTERM);
  ASSERT_TRUE(first.Ends(0, "stopped by a signal"));
  EXPECT_FALSE(test::ReadBytes(logdir + "/checkpoint")
                   .starts_with("model_checkpoint_path: \"model.ckpt-0\""));
}

TEST(FashionMnist, TheCommandDrawsItsCurves) {
  const std::string logdir = test::NewFolder();
  ASSERT_TRUE(Example({"--data-dir", SmallDataSet(), "--logdir", logdir, "--max-steps", "20"})
                  .Ends(0, "test accuracy"));
  const test::Process inspect("cli/runnel", {"inspect", logdir});
  ASSERT_TRUE(inspect.Ends(0, " at step 20\n"));
  for (const char* part : {"model.ckpt-20", "\nloss: ", "┤", "histograms", "images/0"})
    EXPECT_NE(inspect.output().find(part), std::string::npos) << part;
  EXPECT_TRUE(test::Process("cli/runnel", {"inspect", logdir, "--json"})
                  .Ends(0, R"("scalars":{"loss":[[1,)"));
}

TEST(FashionMnist, AwayFromItsPluginItWarnsOnceAndStillTrains) {
  const std::string copy = test::NewFolder() + "/fashion_mnist";
  fs::copy_file(kProgram, copy);
  Strings arguments = {"--data-dir", SmallDataSet(), "--logdir", "", "--max-steps", "1"};
  const test::Process alone(copy, arguments);
  ASSERT_TRUE(alone.Ends(0, "warning: running without oneDNN"));
  EXPECT_EQ(alone.output().find("warning"), alone.output().rfind("warning"));
  EXPECT_TRUE(
      test::Process(copy, {}).Ends(1, "error: NOT_FOUND: the data set is not beside the program"));

  fs::copy_file("plugins/onednn/librunnel_onednn.so",
                fs::path(copy).replace_filename("librunnel_onednn.so"));
  arguments.insert(arguments.end(), {"--kernels", "onednn"});
  EXPECT_TRUE(test::Process(copy, arguments).Ends(0, "run on: onednn"));
}

TEST(FashionMnist, ExplainsDamagedData) {
  const std::string labels = Idx({200}, std::string(200, 1));
  std::string wrong_checksum = Gzipped(labels);
  wrong_checksum[wrong_checksum.size() - 6] ^= 1;
  const std::vector<std::array<std::string, 2>> cases = {
      {"", "not an IDX file"},
      {"<html>Not Found</html>", "not an IDX file"},
      {labels.substr(0, 6), "ends within its header"},
      {labels.substr(0, 100), "holds less than the shape [200]"},
      {labels + "x", "holds more than the shape [200]"},
      {Idx({UINT32_MAX, UINT32_MAX, UINT32_MAX}, ""), "past the limit"},
      {Idx({1U << 31}, "abc"), "holds less"},
      {Idx({3}, "\1\1\1"), "has the shape [3], but must be [200]"},
      {Idx({200}, std::string(200, 10)), "holds the label 10"},
      {Gzipped(labels).substr(0, Gzipped(labels).size() - 3), "unexpected end of file"},
      {wrong_checksum, "incorrect data check"},
  };
  const std::string data = SmallDataSet();
  for (const auto& [contents, message] : cases) {
    test::WriteBytes(data + "/t10k-labels-idx1-ubyte.gz", contents);
    const Example example({"--data-dir", data, "--logdir", test::NewFolder(), "--max-steps", "0"});
    EXPECT_TRUE(example.Ends(1, message));
    EXPECT_TRUE(example.output().starts_with("error: DATA_LOSS: " + data + "/t10k-labels"))
        << example.output();
  }
  EXPECT_TRUE(Example({"--data-dir", test::NewFolder()}).Ends(1, "error: NOT_FOUND: neither"));
}

TEST(FashionMnist, ExportsAModelThatTheCommandLoads) {
  const std::string folder = test::NewFolder();
  ASSERT_TRUE(Example({"--data-dir", SmallDataSet(), "--logdir", test::NewFolder(), "--max-steps",
                       "1", "--export", folder})
                  .Ends(0, folder));
  EXPECT_TRUE(test::Process("cli/runnel", {"inspect", folder}).Ends(0, "float[?,10]"));
}

TEST(FashionMnist, ExplainsWrongFlags) {
  EXPECT_TRUE(Example({"--help"}).Ends(0, "--save-every-steps"));
  for (const Strings& wrong : {Strings{"--max-steps", "-1"}, {"--keep", "many"}, {"--unknown"}}) {
    EXPECT_TRUE(Example(wrong).Ends(2, "error: INVALID_ARGUMENT: "));
  }
}

}  // namespace
