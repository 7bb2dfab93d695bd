#include "runnel/serving/models/loaders.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/private_copies.h"
#include "runnel/serving/core/version_folders.h"

namespace runnel::serving::internal {
namespace {

using Endings = std::initializer_list<std::string_view>;
constexpr Endings kOfOnnx = {".onnx"};
constexpr Endings kOfGraphs = {".pb", ".pbtxt"};
constexpr Endings kOfTrees = {".json", ".ubj", ".txt"};

bool EndsWithAny(std::string_view name, Endings endings) {
  return std::ranges::any_of(
      endings, [&](std::string_view ending) { return absl::EndsWithIgnoreCase(name, ending); });
}

LoadedServable LoadFolder(const std::string& folder, const ModelServerOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(folder));
  std::ranges::sort(names);
  const auto with = [&](Endings endings) {
    std::vector<std::string> found = names;
    std::erase_if(found, [&](const std::string& name) {
      return name.starts_with('.') || !EndsWithAny(name, endings);
    });
    return found;
  };
  const auto has = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  if (has("saved_model.pb") || has("saved_model.pbtxt")) return LoadGraph(folder, options);
  if (has("trees.runnel")) return LoadTrees(folder, options);
  if (has("modules.json") || (has("config.json") && with(kOfOnnx).empty()) ||
      !with({".safetensors"}).empty())
    return LoadText(folder, options);
  for (const Endings endings : {kOfOnnx, kOfGraphs, kOfTrees}) {
    const std::vector<std::string> files = with(endings);
    if (files.empty()) continue;
    const auto usual = std::ranges::find_if(files, [&](const std::string& name) {
      return files.size() == 1 || name.starts_with("model.");
    });
    if (usual != files.end()) return LoadServable(JoinPath(folder, *usual), options);
    return InvalidArgument(folder, " has several files that may be the model; name one of: ",
                           absl::StrJoin(files, ", "));
  }
  return NotFound(folder, " has no model, and no numbered folders of versions");
}

}  // namespace

bool IsOneModel(const std::string& path) {
  const StatusOr<std::vector<std::string>> names = ListFolder(path);
  if (!names.ok()) return true;
  const StatusOr<VersionPaths> versions = ListVersions(path);
  if (versions.ok() && !versions->empty()) return false;
  // A new volume has lost+found, and an export that is under way is in temp-NUMBER.
  return !std::ranges::all_of(*names, [](const std::string& name) {
    return name.starts_with('.') || name.starts_with("temp") || name == "lost+found";
  });
}

LoadedServable LoadServable(const std::string& path, const ModelServerOptions& options) {
  // People copy a new model over the old one.
  const PrivateCopies copies;
  if (IsFolder(path)) return LoadFolder(path, options);
  return EndsWithAny(path, kOfTrees) ? LoadTrees(path, options) : LoadGraph(path, options);
}

}  // namespace runnel::serving::internal
