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
  friend class MappedFile;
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

// How the name of a ReplacingFile ends until it has its own. A killed process can leave one behind,
// which the next writer of that path removes.
inline constexpr std::string_view kUnfinishedSuffix = ".runnel-unfinished";

// Removes a file of such a name, unless its writer is alive.
void RemoveIfAbandoned(const std::string& path);

// A file that takes the place of any at its path when it is committed. At any moment, and after a
// crash, the path has the old file or a whole new one. Of several writers, in any processes, the
// last to commit wins.
//
// A link stays, and the file that it points to is replaced, unless that is read-only, as in a
// cache. What cannot be replaced, such as a pipe, a device or /dev/stdout, is written as the bytes
// come.
class ReplacingFile {
 public:
  static StatusOr<ReplacingFile> Create(const std::string& path);

  ReplacingFile(ReplacingFile&& other) noexcept
      : file_(std::move(other.file_)),
        target_(std::move(other.target_)),
        temporary_(std::exchange(other.temporary_, "")) {}
  ~ReplacingFile();

  Status Append(std::string_view bytes) const { return file_.Append(bytes); }

  // On return, the file is on disk.
  Status Commit();

  // Gives ALREADY_EXISTS in place of replacing anything, and does not wait for the disk.
  Status CommitIfNew();

 private:
  ReplacingFile(File file, std::string target)
      : file_(std::move(file)), target_(std::move(target)) {}

  Status TakeTemporaryName();

  File file_;
  // The path with its links followed. Empty if the bytes go straight to it.
  std::string target_;
  // Empty unless the file has such a name.
  std::string temporary_;
};

// Replaces the file with the pieces, in order, as a ReplacingFile.
Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> pieces);
inline Status WriteFileAtomically(const std::string& path, std::string_view contents) {
  return WriteFileAtomically(path, std::span(&contents, 1));
}

}  // namespace runnel
