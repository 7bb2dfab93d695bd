#include "runnel/core/base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include <absl/status/status.h>
#include <absl/strings/numbers.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory_budget.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

Status SystemError(int number, std::string_view action, std::string_view path) {
  return {
      static_cast<StatusCode>(absl::ErrnoToStatusCode(number)),
      absl::StrCat("cannot ", action, " ", path, ": ", std::generic_category().message(number))};
}

// It has a link for each open descriptor. /dev/stdout and /dev/fd lead there.
constexpr const char* kOwnDescriptors = "/proc/self/fd";

std::optional<int> DescriptorNamedBy(const std::string& path) {
  int descriptor = 0;
  std::error_code absent;
  if (absl::SimpleAtoi(BaseName(path), &descriptor) &&
      fs::equivalent(FolderOf(path), kOwnDescriptors, absent))
    return descriptor;
  return std::nullopt;
}

// The last may point to nothing. That of a descriptor is not followed.
std::string FollowLinks(std::string path) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  for (int links = 0; links < kMaxLinks && !DescriptorNamedBy(path); ++links) {
    std::error_code no_link;
    const std::string next = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = JoinPath(FolderOf(path), next);
  }
  return path;
}

// Each writer takes the first number that is free, and locks its file for as long as it lives. So
// what a killed one left is found without listing the folder.
std::string TemporaryName(const std::string& target, int number) {
  constexpr size_t kLongestStem = 200;  // A name has at most 255 bytes.
  return JoinPath(FolderOf(target),
                  absl::StrCat(BaseName(target).substr(0, kLongestStem),
                               number == 0 ? "" : absl::StrCat(".", number), kUnfinishedSuffix));
}

void RemoveAbandonedFilesOf(const std::string& target) {
  // Writers that have finished leave gaps among the numbers.
  constexpr int kLongestGap = 32;
  for (int number = 0, gap = 0; gap < kLongestGap; ++number) {
    const std::string name = TemporaryName(target, number);
    gap = access(name.c_str(), F_OK) == 0 ? 0 : gap + 1;
    if (gap == 0) RemoveIfAbandoned(name);
  }
}

bool IsAt(int descriptor, const std::string& path) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(descriptor, &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

std::string FolderOf(std::string_view path) {
  const fs::path folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string BaseName(std::string_view path) { return fs::path(path).filename(); }

std::string JoinPath(std::string_view folder, std::string_view name) {
  return fs::path(folder) / name;
}

bool PathExists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0 || errno != ENOENT;
}

bool IsFolder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

Status CreateFolder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? SystemError(error.value(), "create the folder", path) : OkStatus();
}

StatusOr<std::vector<std::string>> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return SystemError(error.value(), "list", path);
  return names;
}

Status RemoveFile(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return SystemError(errno, "remove", path);
  return OkStatus();
}

Status RenameFile(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? OkStatus() : SystemError(errno, "replace", to);
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      path_(std::move(other.path_)),
      size_(other.size_) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  std::swap(size_, other.size_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

StatusOr<File> File::Open(const std::string& path, int flags) {
  const int descriptor = TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (descriptor < 0) return SystemError(errno, "open", path);
  return File(descriptor, path);
}

StatusOr<File> File::OpenToRead(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  RUNNEL_ASSIGN_OR_RETURN(File file, Open(path, O_RDONLY | O_NONBLOCK));
  struct stat info = {};
  if (fstat(file.descriptor_, &info) != 0) return SystemError(errno, "examine", path);
  if (!S_ISREG(info.st_mode)) return FailedPrecondition(path, " is not a regular file");
  file.size_ = info.st_size;
  return file;
}

StatusOr<File> File::LockFolder(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(File folder, Open(path, O_RDONLY | O_DIRECTORY));
  // Some network file systems have no such locks, which is no reason to refuse the folder.
  TEMP_FAILURE_RETRY(flock(folder.descriptor_, LOCK_EX));
  return folder;
}

// A folder can have only shared record locks, so each claimant takes one and looks for others.
StatusOr<File> File::ClaimFolder(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const File turn, LockFolder(path));
  RUNNEL_ASSIGN_OR_RETURN(File folder, Open(path, O_RDONLY | O_DIRECTORY));
  struct flock lock = {};
  lock.l_type = F_RDLCK;
  fcntl(folder.descriptor_, F_OFD_SETLK, &lock);
  lock.l_type = F_WRLCK;
  if (fcntl(folder.descriptor_, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
    return AlreadyExists(path, " is in use");
  return folder;
}

StatusOr<File> File::Create(const std::string& path) {
  return Open(path, O_WRONLY | O_CREAT | O_TRUNC);
}

Status File::ReadAt(int64_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, buffer.data(), buffer.size(), offset));
    if (count < 0) return SystemError(errno, "read", path_);
    if (count == 0) return DataLoss(path_, " is truncated: it ends before byte ", offset + 1);
    buffer = buffer.subspan(count);
    offset += count;
  }
  return OkStatus();
}

Status File::Append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) return SystemError(errno, "write", path_);
    bytes.remove_prefix(count);
  }
  return OkStatus();
}

Status File::Sync() const {
  return fsync(descriptor_) == 0 ? OkStatus() : SystemError(errno, "sync", path_);
}

StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes) {
  RUNNEL_ASSIGN_OR_RETURN(const File file, File::OpenToRead(path));
  if (file.size() > max_bytes) {
    return ResourceExhausted(path, " has ", file.size(), " bytes; the limit is ", max_bytes);
  }
  RUNNEL_RETURN_IF_ERROR(MemoryBudget::OfProcess().Claim(file.size()).WithContext(path));
  return CatchExceptions([&]() -> StatusOr<std::string> {
    std::string contents(file.size(), '\0');
    RUNNEL_RETURN_IF_ERROR(file.ReadAt(0, contents));
    return contents;
  });
}

// Only the holder of a file's lock removes or renames it, so the name cannot change hands between
// the check and the removal.
void RemoveIfAbandoned(const std::string& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return;
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && IsAt(descriptor, path)) unlink(path.c_str());
  close(descriptor);
}

StatusOr<ReplacingFile> ReplacingFile::Create(const std::string& path) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return SystemError(errno, "open", path);
  std::string target = FollowLinks(path);
  // Opened anew, it would not share its position with what else the process writes there.
  if (const std::optional<int> descriptor = DescriptorNamedBy(target)) {
    const int copy = fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) return SystemError(errno, "open", path);
    return ReplacingFile(File(copy, path), "");
  }
  if (exists && !S_ISREG(old.st_mode)) {
    RUNNEL_ASSIGN_OR_RETURN(File stream, File::Open(path, O_WRONLY | O_NOCTTY));
    return ReplacingFile(std::move(stream), "");
  }
  if (exists && (old.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0) target = path;

  RemoveAbandonedFilesOf(target);
  // Where it can, the file has no name until it is whole, so that a kill leaves nothing.
  ReplacingFile made(File(-1, path), target);
  int& descriptor = made.file_.descriptor_;
  if (IsFolder(kOwnDescriptors))
    descriptor = open(FolderOf(target).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) RUNNEL_RETURN_IF_ERROR(made.TakeTemporaryName());
  if (exists) fchmod(descriptor, (old.st_mode & ACCESSPERMS) | S_IWUSR);
  return made;
}

ReplacingFile::~ReplacingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

// Links the file to the name if it is open, and otherwise creates it there. Where there are no
// locks, nobody takes a file for abandoned.
Status ReplacingFile::TakeTemporaryName() {
  for (int number = 0; temporary_.empty(); ++number) {
    std::string name = TemporaryName(target_, number);
    if (file_.descriptor_ >= 0) {
      const std::string own = absl::StrCat(kOwnDescriptors, "/", file_.descriptor_);
      TEMP_FAILURE_RETRY(flock(file_.descriptor_, LOCK_EX));
      if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
        temporary_ = std::move(name);
      } else if (errno != EEXIST) {
        return SystemError(errno, "replace", file_.path());
      }
      continue;
    }
    const int descriptor =
        TEMP_FAILURE_RETRY(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0) return SystemError(errno, "create", file_.path());
    File created(descriptor, file_.path());
    TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX));
    if (!IsAt(descriptor, name)) continue;  // Until it was locked, it looked abandoned.
    file_ = std::move(created);
    temporary_ = std::move(name);
  }
  return OkStatus();
}

Status ReplacingFile::Commit() {
  if (target_.empty()) return OkStatus();
  RUNNEL_RETURN_IF_ERROR(file_.Sync());
  RUNNEL_RETURN_IF_ERROR(TakeTemporaryName());
  RUNNEL_RETURN_IF_ERROR(RenameFile(temporary_, target_));
  temporary_.clear();
  RUNNEL_ASSIGN_OR_RETURN(const File folder,
                          File::Open(FolderOf(std::exchange(target_, "")), O_RDONLY | O_DIRECTORY));
  return folder.Sync();
}

Status ReplacingFile::CommitIfNew() {
  if (target_.empty()) return AlreadyExists(file_.path(), " exists");
  RUNNEL_RETURN_IF_ERROR(TakeTemporaryName());
  if (renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, target_.c_str(), RENAME_NOREPLACE) == 0) {
    temporary_.clear();
    return OkStatus();
  }
  // NFS has no such renaming, but has hard links.
  if (errno != EEXIST && link(temporary_.c_str(), target_.c_str()) == 0) return OkStatus();
  return SystemError(errno, "create", file_.path());
}

Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> pieces) {
  RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(path));
  for (const std::string_view piece : pieces) RUNNEL_RETURN_IF_ERROR(file.Append(piece));
  return file.Commit();
}

}  // namespace runnel
