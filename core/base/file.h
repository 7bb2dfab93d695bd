// Files and folders, with errors that name the path and with writes that survive a power cut.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// The folder of a bare name is ".".
std::string FolderOf(std::string_view path);
std::string BaseName(std::string_view path);
std::string JoinPath(std::string_view folder, std::string_view name);

// False only if the path is known to be absent; one that cannot be examined fails when opened.
bool PathExists(const std::string& path);
bool IsFolder(const std::string& path);

// Creates the missing parents too.
Status CreateFolder(const std::string& path);
StatusOr<std::vector<std::string>> ListFolder(const std::string& path);

// A file that is already gone is no error.
Status RemoveFile(const std::string& path);

// Replaces any file at `to`, in one step.
Status RenameFile(const std::string& from, const std::string& to);

// An open file or folder.
class File {
 public:
  static StatusOr<File> OpenToRead(const std::string& path);

  // Waits until no other File, in any process, has locked the folder. Closing unlocks it.
  static StatusOr<File> LockFolder(const std::string& path);

  // Marks the folder as this File's until it is closed, or gives ALREADY_EXISTS if another, in any
  // process, has. It leaves no file behind, and does not hinder LockFolder.
  static StatusOr<File> ClaimFolder(const std::string& path);

  // To write. It empties a file that exists.
  static StatusOr<File> Create(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& path() const { return path_; }
  // As it was when opened.
  int64_t size() const { return size_; }

  // Fills `buffer`; DATA_LOSS if the file ends first.
  Status ReadAt(int64_t offset, std::span<char> buffer) const;

  Status Append(std::string_view bytes) const;

 private:
  friend class ReplacingFile;

  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  static StatusOr<File> Open(const std::string& path, int flags);
  Status Sync() const;

  int descriptor_;
  std::string path_;
  int64_t size_ = 0;
};

// Refuses a file of more than `max_bytes`.
StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes);

// What ReplacingFile adds to a path while it writes. A killed process can leave one behind.
inline constexpr std::string_view kUnfinishedSuffix = ".runnel-unfinished";

// A file that takes the place of any at its path when it is committed. After a crash at any moment
// the path has the old file or the new one. One writer at a time for each path.
class ReplacingFile {
 public:
  static StatusOr<ReplacingFile> Create(const std::string& path);

  ReplacingFile(ReplacingFile&& other) noexcept
      : file_(std::move(other.file_)), path_(std::exchange(other.path_, "")) {}
  ~ReplacingFile();

  Status Append(std::string_view bytes) const { return file_.Append(bytes); }

  // On return, the file is on disk.
  Status Commit();

 private:
  ReplacingFile(File file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  File file_;
  // Empty once there is nothing to clean up.
  std::string path_;
};

// Replaces the file with the pieces, in order, as a ReplacingFile.
Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> pieces);
inline Status WriteFileAtomically(const std::string& path, std::string_view contents) {
  return WriteFileAtomically(path, std::span(&contents, 1));
}

}  // namespace runnel
