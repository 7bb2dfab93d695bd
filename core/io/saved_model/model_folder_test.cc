#include "runnel/core/io/saved_model/model_folder.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <set>
#include <thread>

#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace {

constexpr int kKilled = 9;
int renames_before_kill = -1;

}  // namespace

// This takes the place of the C library's, for std::filesystem too.
extern "C" int RenameOrDie(const char* from, const char* to) asm("rename");
int RenameOrDie(const char* from, const char* to) {
  if (renames_before_kill == 0) _exit(kKilled);
  if (renames_before_kill > 0) --renames_before_kill;
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

namespace runnel {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

Status Install(const std::string& folder, int32_t version) {
  return InstallModel(folder, std::to_string(version), {{"v", Tensor::Scalar(version)}});
}

// The version that the graph and the checkpoint agree on. It reads them as any program would.
int32_t VersionIn(const std::string& folder) {
  const int32_t version =
      *BundleReader::Open(folder + "/variables/variables")->Read("v")->scalar<int32_t>();
  EXPECT_EQ(test::ReadBytes(folder + "/saved_model.pb"), std::to_string(version));
  return version;
}

bool IsKilledInstalling(const std::string& folder, int32_t version, int renames) {
  const pid_t child = fork();
  if (child == 0) {
    renames_before_kill = renames;
    _exit(Install(folder, version).ok() ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_NE(WEXITSTATUS(status), 1);
  return WEXITSTATUS(status) == kKilled;
}

TEST(InstallModel, KilledTwiceLeavesOneWholeModelAndTheNextCleansUp) {
  std::set<int32_t> found;
  bool was_killed = true;
  for (int renames = 0; was_killed; ++renames) {
    SCOPED_TRACE(renames);
    const std::string folder = test::NewFolder();
    ASSERT_OK(Install(folder, 1));
    test::WriteBytes(folder + "/fingerprint.pb", "of the first");
    test::WriteBytes(folder + "/notes.txt", "the user's");
    was_killed = IsKilledInstalling(folder, 2, renames);
    const int32_t version = VersionIn(folder);
    found.insert(version);
    EXPECT_EQ(fs::exists(folder + "/fingerprint.pb"), version == 1);

    IsKilledInstalling(folder, 3, /*renames=*/1);
    EXPECT_EQ(VersionIn(folder), version);
    ASSERT_OK(Install(folder, 4));
    EXPECT_EQ(VersionIn(folder), 4);
    EXPECT_EQ(test::FilesIn(folder), (Names{"notes.txt", "saved_model.pb", "variables"}));
    EXPECT_FALSE(fs::is_symlink(folder + "/saved_model.pb"));
  }
  EXPECT_EQ(found, (std::set<int32_t>{1, 2}));
}

TEST(InstallModel, TheFirstIsNoModelUntilItIsWhole) {
  for (int renames = 0;; ++renames) {
    const std::string folder = test::NewFolder();
    if (!IsKilledInstalling(folder, 1, renames)) break;
    EXPECT_FALSE(fs::exists(folder + "/saved_model.pb")) << renames;
  }
}

TEST(InstallModel, WritersAndReadersTakeTurns) {
  const std::string folder = test::NewFolder();
  ASSERT_OK(Install(folder, 1));
  std::vector<std::jthread> readers(3);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const auto lock = LockModelForReading(folder);
        EXPECT_GT(VersionIn(folder), 0);
      }
    });
  }
  const auto write = [&](int32_t version) {
    for (int i = 0; i < 10; ++i) EXPECT_OK(Install(folder, version));
  };
  const std::jthread other(write, 2);
  write(3);
}

}  // namespace
}  // namespace runnel
