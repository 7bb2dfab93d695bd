#include "runnel/core/io/checkpoint/checkpoint_folder.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

// The linker sends the library's calls that change files through here, so that the nth can go
// wrong.
namespace {

enum class Fault { kKill, kFullDisk };

constexpr int kKilled = 9;
Fault fault = Fault::kKill;
int calls_before_fault = -1;
bool disk_is_full = false;

// Whether this call must fail.
bool Intercept(bool needs_space) {
  if (calls_before_fault-- == 0) {
    if (fault == Fault::kKill) _exit(kKilled);
    disk_is_full = true;
  }
  if (disk_is_full && needs_space) errno = ENOSPC;
  return disk_is_full && needs_space;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
ssize_t __real_write(int descriptor, const void* bytes, size_t count);
int __real_fsync(int descriptor);
int __real_rename(const char* from, const char* to);
int __real_unlink(const char* path);

// Writes are cut short, so that a fault can also come in the middle of one.
ssize_t __wrap_write(int descriptor, const void* bytes, size_t count) {
  return Intercept(true) ? -1 : __real_write(descriptor, bytes, std::min<size_t>(count, 64));
}
int __wrap_fsync(int descriptor) { return Intercept(true) ? -1 : __real_fsync(descriptor); }
int __wrap_rename(const char* from, const char* to) {
  return Intercept(true) ? -1 : __real_rename(from, to);
}
int __wrap_unlink(const char* path) { return Intercept(false) ? -1 : __real_unlink(path); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace runnel {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

NamedTensors Both(int32_t value) {
  return {{"v", Tensor::Scalar(value)}, {"w", Tensor::Scalar(value)}};
}

// The value that v and w agree on.
int32_t Recover(const std::string& folder) {
  const BundleReader reader = *BundleReader::Open(*FindLatestCheckpoint(folder));
  const int32_t v = *reader.Read("v")->scalar<int32_t>();
  EXPECT_EQ(*reader.Read("w")->scalar<int32_t>(), v);
  return v;
}

// Saves in a child process. Returns 0 if it ended before the fault, 1 after an error, 2 if it
// succeeded in spite of the fault, or kKilled.
int SaveWithFault(const std::string& prefix, int32_t value, Fault kind, int call) {
  const pid_t child = fork();
  if (child == 0) {
    fault = kind;
    calls_before_fault = call;
    const bool saved = SaveCheckpoint(prefix, Both(value), /*keep=*/1).ok();
    _exit(!saved ? 1 : disk_is_full ? 2 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

class InterruptedSave : public testing::TestWithParam<std::tuple<Fault, const char*>> {};

TEST_P(InterruptedSave, LeavesTheOldOrTheNewAndIsCleanedUpByTheNext) {
  const auto [kind, second_name] = GetParam();
  std::set<int32_t> recovered;
  for (int call = 0;; ++call) {
    SCOPED_TRACE(call);
    const std::string folder = test::NewFolder();
    const std::string prefix = folder + "/" + second_name;
    ASSERT_OK(SaveCheckpoint(folder + "/model-1", Both(1), 1));
    const int outcome = SaveWithFault(prefix, 2, kind, call);
    const int32_t value = Recover(folder);
    recovered.insert(value);
    if (outcome == 0) {
      EXPECT_EQ(value, 2);
      break;
    }
    ASSERT_EQ(outcome, kind == Fault::kKill ? kKilled : 1);

    // A second interruption, of the save that follows the first.
    SaveWithFault(prefix, 3, kind, call * 7 % 23);
    EXPECT_TRUE(Recover(folder) == value || Recover(folder) == 3);

    ASSERT_OK(SaveCheckpoint(folder + "/model-9", Both(4), 1));
    EXPECT_EQ(Recover(folder), 4);
    EXPECT_EQ(test::FilesIn(folder),
              (Names{"checkpoint", "model-9.data-00000-of-00001", "model-9.index"}));
  }
  EXPECT_EQ(recovered, (std::set{1, 2}));
}

INSTANTIATE_TEST_SUITE_P(WithTheSameAndANewPrefix, InterruptedSave,
                         testing::Combine(testing::Values(Fault::kKill, Fault::kFullDisk),
                                          testing::Values("model-1", "model-2")));

TEST(CheckpointFolder, AFullDiskLeavesTheEarlierPrefixAsItWas) {
  const std::string prefix = test::NewFolder() + "/model";
  ASSERT_OK(SaveCheckpoint(prefix, Both(1), 1));
  ASSERT_EQ(SaveWithFault(prefix, 2, Fault::kFullDisk, 0), 1);
  EXPECT_TRUE(test::Holds(BundleReader::Open(prefix)->Read("v"), 1));
}

TEST(CheckpointFolder, CanBeMovedAndCopied) {
  const std::string root = test::NewFolder();
  ASSERT_OK(SaveCheckpoint(root + "/a/model", Both(7), 1));
  fs::rename(root + "/a", root + "/b");
  EXPECT_EQ(Recover(root + "/b"), 7);

  fs::copy(root + "/b", root + "/c");
  ASSERT_OK(SaveCheckpoint(root + "/b/model", Both(8), 1));
  EXPECT_EQ(Recover(root + "/c"), 7);
}

TEST(CheckpointFolder, ACopyWithTensorFlowsAbsolutePathsKeepsToItsOwnFiles) {
  const std::string root = test::NewFolder();
  ASSERT_OK(SaveCheckpoint(root + "/a/model-1", Both(7), 1));
  test::WriteBytes(root + "/a/checkpoint", "model_checkpoint_path: \"" + root + "/a/model-1\"\n" +
                                               "all_model_checkpoint_timestamps: 1.5\n");
  fs::copy(root + "/a", root + "/b");
  EXPECT_EQ(*FindLatestCheckpoint(root + "/b"), root + "/b/model-1");
  ASSERT_OK(SaveCheckpoint(root + "/b/model-2", Both(8), 1));
  EXPECT_EQ(Recover(root + "/a"), 7);
  EXPECT_FALSE(BundleExists(root + "/b/model-1"));
}

TEST(CheckpointFolder, KeepsTheNewestOfEachSeries) {
  const std::string folder = test::NewFolder();
  ASSERT_OK(SaveCheckpoint(folder + "/best", Both(0), 2));
  ASSERT_OK(WriteBundle(folder + "/model-5", Both(5)));  // Copied in, and so never listed.
  for (const int step : {1, 10, 100, 11}) {
    ASSERT_OK(SaveCheckpoint(folder + "/model-" + std::to_string(step), Both(step), 2));
  }
  EXPECT_EQ(test::ReadBytes(folder + "/checkpoint"),
            "model_checkpoint_path: \"model-11\"\n"
            "all_model_checkpoint_paths: \"best\"\n"
            "all_model_checkpoint_paths: \"model-100\"\n"
            "all_model_checkpoint_paths: \"model-11\"\n");
  EXPECT_EQ(test::FilesIn(folder).size(), 9U);
}

TEST(CheckpointFolder, TellsNoCheckpointFromALostOne) {
  const std::string folder = test::NewFolder();
  EXPECT_ERROR(kNotFound, "no checkpoint", FindLatestCheckpoint(folder));
  EXPECT_ERROR(kNotFound, "no checkpoint", FindLatestCheckpoint(folder + "/absent"));
  const auto find_with_state = [&](const std::string& text) {
    test::WriteBytes(folder + "/checkpoint", text);
    return FindLatestCheckpoint(folder);
  };
  EXPECT_ERROR(kDataLoss, "model.index is missing",
               find_with_state("model_checkpoint_path: 'model'"));
  EXPECT_ERROR(kDataLoss, "damaged: line 1", find_with_state("model_checkpoint_path: 'mod"));
  EXPECT_ERROR(kDataLoss, "has no model_checkpoint_path", find_with_state(""));

  ASSERT_OK(SaveCheckpoint(folder + "/model", Both(1), 1));
  EXPECT_OK(find_with_state("\xEF\xBB\xBF# Edited.\r\n\r\nmodel_checkpoint_path : \"model\"\r\n"));
}

}  // namespace
}  // namespace runnel
