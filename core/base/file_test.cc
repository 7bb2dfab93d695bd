#include "runnel/core/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

// The linker sends the library's calls through here, to play a file system such as NFS.
namespace {
bool has_nameless_files = true;
}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
int __real_open(const char* path, int flags, mode_t mode);
int __wrap_open(const char* path, int flags, mode_t mode) {
  if (has_nameless_files || (flags & O_TMPFILE) != O_TMPFILE) return __real_open(path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace runnel {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

class Replacing : public testing::TestWithParam<bool> {
 protected:
  Replacing() { has_nameless_files = GetParam(); }

  ReplacingFile Begin(const std::string& text) const {
    ReplacingFile file = *ReplacingFile::Create(path);
    EXPECT_OK(file.Append(text));
    return file;
  }

  const std::string folder = test::NewFolder();
  const std::string path = folder + "/file";
};
INSTANTIATE_TEST_SUITE_P(WithAndWithoutNamelessFiles, Replacing, testing::Bool());

TEST_P(Replacing, WritersOfOnePathKeepApart) {
  ReplacingFile first = Begin("the first");
  ReplacingFile second = Begin("second");
  Begin("given up");
  EXPECT_FALSE(PathExists(path));
  ASSERT_OK(second.Commit());
  ASSERT_OK(first.Append(" goes on"));
  EXPECT_EQ(test::ReadBytes(path), "second");
  ASSERT_OK(first.Commit());
  EXPECT_EQ(test::ReadBytes(path), "the first goes on");
  EXPECT_EQ(test::FilesIn(folder), Names{"file"});
}

TEST_P(Replacing, ProcessesThatRaceSeeOnlyWholeFiles) {
  const auto write_and_read = [&](char letter) {
    const std::string half(4096, letter);
    if (!WriteFileAtomically(path, std::array<std::string_view, 2>{half, half}).ok()) return false;
    const std::string seen = test::ReadBytes(path);
    return seen == std::string(8192, seen[0]);
  };
  std::vector<pid_t> children;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    children.push_back(fork());
    if (children.back() == 0) _exit(std::ranges::all_of(std::string(40, letter), write_and_read));
  }
  for (const pid_t child : children) {
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 1);
  }
  EXPECT_EQ(test::FilesIn(folder), Names{"file"});
}

TEST_P(Replacing, TheNextWriterRemovesWhatKilledOnesLeft) {
  ASSERT_OK(WriteFileAtomically(path, "old"));
  const pid_t child = fork();
  if (child == 0) {
    ReplacingFile first = Begin("old");
    const ReplacingFile second = Begin("half");
    const ReplacingFile third = Begin("half");
    first.Commit().IgnoreError();
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  EXPECT_EQ(test::ReadBytes(path), "old");
  ASSERT_OK(WriteFileAtomically(path, "new"));
  EXPECT_EQ(test::FilesIn(folder), Names{"file"});
}

TEST_P(Replacing, LinksStayAndSoDoPermissions) {
  fs::create_directory(folder + "/elsewhere");
  fs::create_symlink("elsewhere/middle", path);
  fs::create_symlink("real", folder + "/elsewhere/middle");
  const std::string real = folder + "/elsewhere/real";
  ASSERT_OK(WriteFileAtomically(path, "first"));
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(real, kPrivate);
  ASSERT_OK(WriteFileAtomically(path, "second"));
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(test::ReadBytes(real), "second");
  EXPECT_EQ(fs::status(real).permissions(), kPrivate);

  fs::permissions(real, fs::perms::owner_read);
  ASSERT_OK(WriteFileAtomically(path, "third"));
  EXPECT_EQ(test::ReadBytes(real), "second");
  EXPECT_EQ(test::ReadBytes(path), "third");

  fs::create_symlink("circle", folder + "/circle");
  EXPECT_FALSE(WriteFileAtomically(folder + "/circle", "").ok());
}

TEST_P(Replacing, APipeGetsTheBytes) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  std::string received;
  std::jthread reader([&] { std::ifstream(path) >> received; });
  ASSERT_OK(WriteFileAtomically(path, "through"));
  reader.join();
  EXPECT_EQ(received, "through");
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_P(Replacing, ADescriptorIsWrittenWhereItStands) {
  const int descriptor = creat(path.c_str(), 0600);
  ASSERT_EQ(write(descriptor, "a", 1), 1);
  fs::create_symlink("/dev/fd/" + std::to_string(descriptor), folder + "/stdout");
  ASSERT_OK(WriteFileAtomically(folder + "/stdout", "b"));
  ASSERT_EQ(write(descriptor, "c", 1), 1);
  close(descriptor);
  EXPECT_EQ(test::ReadBytes(path), "abc");
}

TEST_P(Replacing, OnlyOneWriterFindsAPathNew) {
  {
    ReplacingFile late = Begin("late");
    EXPECT_OK(Begin("early").CommitIfNew());
    EXPECT_ERROR(kAlreadyExists, path, late.CommitIfNew());
  }
  EXPECT_EQ(test::ReadBytes(path), "early");
  EXPECT_EQ(test::FilesIn(folder), Names{"file"});
}

TEST_P(Replacing, TakesTheLongestNameAndNamesWhatFails) {
  EXPECT_OK(WriteFileAtomically(folder + "/" + std::string(255, 'x'), ""));
  EXPECT_ERROR(kNotFound, "absent/file: ", WriteFileAtomically(folder + "/absent/file", ""));
  EXPECT_ERROR(kFailedPrecondition, "directory", WriteFileAtomically(folder, ""));
}

}  // namespace
}  // namespace runnel
