#include "runnel/core/base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include <absl/status/status.h>

#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

Status SystemError(int number, std::string_view action, std::string_view path) {
  return {
      static_cast<StatusCode>(absl::ErrnoToStatusCode(number)),
      absl::StrCat("cannot ", action, " ", path, ": ", std::generic_category().message(number))};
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
  std::string contents(file.size(), '\0');
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(0, contents));
  return contents;
}

StatusOr<ReplacingFile> ReplacingFile::Create(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(File file, File::Create(absl::StrCat(path, kUnfinishedSuffix)));
  return ReplacingFile(std::move(file), path);
}

ReplacingFile::~ReplacingFile() {
  if (!path_.empty()) RemoveFile(file_.path()).IgnoreError();
}

Status ReplacingFile::Commit() {
  RUNNEL_RETURN_IF_ERROR(file_.Sync());
  RUNNEL_RETURN_IF_ERROR(RenameFile(file_.path(), path_));
  RUNNEL_ASSIGN_OR_RETURN(const File folder,
                          File::Open(FolderOf(std::exchange(path_, "")), O_RDONLY | O_DIRECTORY));
  return folder.Sync();
}

Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> pieces) {
  RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(path));
  for (const std::string_view piece : pieces) RUNNEL_RETURN_IF_ERROR(file.Append(piece));
  return file.Commit();
}

}  // namespace runnel
