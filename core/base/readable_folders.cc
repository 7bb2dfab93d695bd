#include "runnel/core/base/readable_folders.h"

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
