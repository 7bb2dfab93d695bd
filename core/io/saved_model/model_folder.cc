// A model is several files with fixed names, and one rename replaces only one. So for a moment each
// is made a link through `current`, and replacing that link replaces them all:
//
//   saved_model.pb -> .runnel-export/current/saved_model.pb      current -> old, and then new
//
// Every step before and after leaves the same contents under each name, so TensorFlow too can load
// what a kill leaves behind. The next export finishes the work.

#include "runnel/core/io/saved_model/model_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include <absl/status/status.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWorkFolder = ".runnel-export";
constexpr const char* kCheckpoint = "variables/variables";
constexpr std::array kGraphFiles = {"saved_model.pb", "saved_model.pbtxt"};

// Null if it cannot be opened.
std::shared_ptr<int> OpenFolder(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  return {new int(descriptor), [](const int* open) {
            close(*open);
            delete open;
          }};
}

// So that after a power cut too, the steps have happened in order.
void SyncFolders(const fs::path& model) {
  for (const fs::path& path : {model / "variables", model}) {
    if (const std::shared_ptr<int> folder = OpenFolder(path)) fsync(*folder);
  }
}

// Relative to the folder. Some may be absent, or be links that lead nowhere.
std::set<fs::path> FilesOf(const fs::path& model) {
  std::set<fs::path> files(kGraphFiles.begin(), kGraphFiles.end());
  files.insert("fingerprint.pb");
  for (const fs::path path : BundleFiles(model / kCheckpoint))
    files.insert("variables" / path.filename());
  return files;
}

bool HasModel(const fs::path& folder) {
  return std::ranges::any_of(kGraphFiles,
                             [&](const char* name) { return fs::exists(folder / name); });
}

// What the file system refuses is thrown.
class Installation {
 public:
  explicit Installation(fs::path folder) : folder_(std::move(folder)) {}

  fs::path staged() const { return work_ / "new"; }

  void Switch() const {
    std::set<fs::path> files = FilesOf(folder_);
    files.merge(FilesOf(staged()));
    std::erase_if(files, [&](const fs::path& file) {
      return !fs::exists(folder_ / file) && !fs::exists(staged() / file);
    });
    if (!HasModel(folder_)) return MoveIn(files);

    fs::create_directories(work_ / "old/variables");
    for (const fs::path& file : files) {
      if (fs::exists(folder_ / file)) KeepCopy(folder_ / file, work_ / "old" / file);
    }
    ReplaceWithLink(work_ / "current", "old");
    SyncFolders(work_ / "old");
    SyncFolders(work_);
    for (const fs::path& file : files) {
      const fs::path link = folder_ / file;
      ReplaceWithLink(link, fs::relative(work_, link.parent_path()) / "current" / file);
    }
    SyncFolders(folder_);
    ReplaceWithLink(work_ / "current", "new");
    SyncFolders(work_);
  }

  // Puts the files that the links lead to in their place, and removes the rest.
  void Settle() const {
    if (!fs::exists(work_)) return;
    for (const fs::path& file : FilesOf(folder_)) {
      const fs::path link = folder_ / file;
      if (!fs::is_symlink(link) ||
          fs::read_symlink(link).string().find(kWorkFolder) == std::string::npos)
        continue;
      if (fs::exists(link)) {
        fs::rename(work_ / "current" / file, link);
      } else {
        fs::remove(link);
      }
    }
    SyncFolders(folder_);
    fs::remove_all(work_);
  }

 private:
  // Without a graph the folder is no model, so with none to replace, that only has to come last.
  void MoveIn(std::set<fs::path> files) const {
    files.erase(kGraphFiles[0]);
    for (const fs::path& file : files) {
      fs::remove(folder_ / file);
      if (fs::exists(staged() / file)) fs::rename(staged() / file, folder_ / file);
    }
    SyncFolders(folder_);
    fs::rename(staged() / kGraphFiles[0], folder_ / kGraphFiles[0]);
  }

  // Not every file system has hard links.
  static void KeepCopy(const fs::path& from, const fs::path& to) {
    std::error_code error;
    fs::create_hard_link(fs::canonical(from), to, error);
    if (error) fs::copy_file(from, to);
  }

  void ReplaceWithLink(const fs::path& path, const fs::path& target) const {
    fs::create_symlink(target, work_ / "link");
    fs::rename(work_ / "link", path);
  }

  const fs::path folder_;
  const fs::path work_ = folder_ / kWorkFolder;
};

Status Attempt(const std::function<void()>& step) {
  try {
    step();
    return OkStatus();
  } catch (const fs::filesystem_error& error) {
    return {static_cast<StatusCode>(absl::ErrnoToStatusCode(error.code().value())), error.what()};
  }
}

}  // namespace

// Readers share the lock of the model's folder. That of `variables` is a turnstile, without which
// readers that overlap could keep an export waiting for ever.
Status InstallModel(const std::string& folder, const std::string& graph,
                    const NamedTensors& variables) {
  RUNNEL_RETURN_IF_ERROR(CreateFolder(JoinPath(folder, "variables")));
  RUNNEL_ASSIGN_OR_RETURN(const File turn, File::LockFolder(JoinPath(folder, "variables")));
  RUNNEL_ASSIGN_OR_RETURN(const File lock, File::LockFolder(folder));
  const Installation installation(folder);
  RUNNEL_RETURN_IF_ERROR(Attempt([&] { installation.Settle(); }));
  Status status = CreateFolder(installation.staged() / "variables");
  if (status.ok()) status = WriteBundle(installation.staged() / kCheckpoint, variables);
  if (status.ok()) status = WriteFileAtomically(installation.staged() / kGraphFiles[0], graph);
  if (status.ok()) {
    status = Attempt([&] {
               installation.Switch();
             }).WithContext("cannot replace the model in " + folder + " in one step");
  }
  const Status settled = Attempt([&] { installation.Settle(); });
  return status.ok() ? settled : status;
}

std::shared_ptr<void> LockModelForReading(const std::string& folder) {
  const StatusOr<File> turn = File::LockFolder(JoinPath(folder, "variables"));
  std::shared_ptr<int> lock = OpenFolder(folder);
  if (lock != nullptr) TEMP_FAILURE_RETRY(flock(*lock, LOCK_SH));
  return lock;
}

std::vector<std::string> LinkedFilesOf(const std::string& graph_file,
                                       const std::vector<std::string>& assets) {
  std::set<fs::path> files = FilesOf(FolderOf(graph_file));
  for (const std::string& asset : assets) files.insert(fs::path("assets") / asset);
  std::vector<std::string> own;
  for (const fs::path& file : files) {
    if (const std::optional<std::string> real = OwnFileOf(graph_file, file)) own.push_back(*real);
  }
  return own;
}

}  // namespace runnel
