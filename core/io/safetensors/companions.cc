#include "runnel/core/io/safetensors/companions.h"

#include <algorithm>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"

namespace runnel::safetensors {
namespace {

// Copying and printing a value recurse. The parser's own callback could tell the depth, but makes
// it quadratic in the members of an object.
bool IsShallow(std::string_view text) {
  constexpr int kMaxDepth = 64;
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char c = text[i];
    if (c == '"') is_quoted = !is_quoted;
    if (c == '\\') ++i;
    if (!is_quoted && (c == '[' || c == '{')) ++depth;
    if (!is_quoted && (c == ']' || c == '}')) --depth;
  }
  return depth <= kMaxDepth;
}

}  // namespace

StatusOr<std::string> PathBeside(const std::string& anchor, const std::string& name,
                                 const std::vector<std::string>& readable_folders) {
  const std::filesystem::path relative = name;
  const std::string folder = FolderOf(anchor);
  if (relative.is_absolute() || std::ranges::count(relative, "..") > 0)
    return Status(StatusCode::kPermissionDenied,
                  absl::StrCat("'", name, "' is outside the model's folder ", folder));
  std::string path = JoinPath(folder, name);
  RUNNEL_ASSIGN_OR_RETURN(const std::string real, RealPath(path));
  std::vector<std::string> folders = readable_folders;
  folders.push_back(folder);
  if (OwnFileOf(anchor, name) || CheckReadable(real, folders).ok()) return path;
  return Status(
      StatusCode::kPermissionDenied,
      absl::StrCat(path, " leads to ", real, ", outside the model's folder; to allow it, ",
                   "add that folder to `readable_folders`, or pass --allow-read"));
}

StatusOr<nlohmann::json> ParseJson(std::string_view text) {
  if (!IsShallow(text)) return DataLoss("its JSON is nested too deeply");
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    // The message ends with the last token, however long.
    return DataLoss("it is not valid JSON: ", std::string_view(error.what()).substr(0, 250));
  }
}

StatusOr<nlohmann::json> ReadJson(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxJsonBytes));
  StatusOr<nlohmann::json> value = ParseJson(text);
  if (!value.ok()) return value.status().WithContext(path);
  return value;
}

}  // namespace runnel::safetensors
