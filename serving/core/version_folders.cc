#include "runnel/serving/core/version_folders.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "runnel/core/base/file.h"

namespace runnel::serving::internal {
namespace {

// It bounds the time of a poll, whatever else a folder holds.
constexpr int kMostFiles = 10'000;

uint64_t OfFile(const std::string& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0 || S_ISDIR(file.st_mode)) return absl::HashOf(path);
  return absl::HashOf(path, file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace

StatusOr<VersionPaths> ListVersions(const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(folder));
  // So that "01" and "1" do not take turns.
  std::ranges::sort(names);
  VersionPaths paths;
  for (const std::string& name : names) {
    int64_t number = 0;
    if (std::ranges::all_of(name, absl::ascii_isdigit) && absl::SimpleAtoi(name, &number) &&
        IsFolder(JoinPath(folder, name)))
      paths[number] = JoinPath(folder, name);
  }
  return paths;
}

uint64_t Fingerprint(const std::string& path) {
  namespace fs = std::filesystem;
  uint64_t sum = OfFile(path);
  std::error_code error;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                         error);
  for (int count = 0; !error && entry != fs::end(entry) && count < kMostFiles; ++count) {
    // Such as .git, and the unfinished files of rsync.
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else {
      sum += OfFile(entry->path());
    }
    entry.increment(error);
  }
  return sum;
}

}  // namespace runnel::serving::internal
