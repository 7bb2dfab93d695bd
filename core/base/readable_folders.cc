#include "runnel/core/base/readable_folders.h"

#include <algorithm>
#include <filesystem>

#include "runnel/core/base/errors.h"

namespace runnel {

StatusOr<std::string> RealPath(const std::string& path) {
  if (path.find('\0') != std::string::npos) return InvalidArgument("a path holds a NUL byte");
  std::error_code error;
  std::filesystem::path real = std::filesystem::absolute(path, error);
  if (!error) real = std::filesystem::weakly_canonical(real, error);
  if (error) return InvalidArgument("cannot resolve the path '", path, "': ", error.message());
  return real.string();
}

std::optional<std::string> OwnFileOf(const std::string& model_file, const std::string& name) {
  using Path = std::filesystem::path;
  const Path file = name;
  const StatusOr<std::string> real_model = RealPath(model_file);
  const StatusOr<std::string> real = RealPath(Path(model_file).parent_path() / file);
  if (!real_model.ok() || !real.ok() || file.is_absolute() || std::ranges::count(file, "..") > 0)
    return std::nullopt;
  const Path real_folder = Path(*real_model).parent_path();
  const bool is_mirrored =
      Path(*real_model).filename() == Path(model_file).filename() && *real == real_folder / file;
  const bool is_cached =
      real_folder.filename() == "blobs" && Path(*real).parent_path() == real_folder;
  return is_mirrored || is_cached ? std::optional(*real) : std::nullopt;
}

Status CheckReadable(const std::string& path, const std::vector<std::string>& folders) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string real, RealPath(path));
  for (const std::string& folder : folders) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string allowed, RealPath(folder));
    if ((real + "/").starts_with(allowed.ends_with('/') ? allowed : allowed + "/"))
      return OkStatus();
  }
  return {StatusCode::kPermissionDenied,
          absl::StrCat("the graph may not read ", real,
                       "; to allow it, add its folder to "
                       "SessionOptions::readable_folders, or pass --allow-read to the command")};
}

}  // namespace runnel
