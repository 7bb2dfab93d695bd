#include "runnel/text/models/model_folder.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/safetensors/companions.h"

namespace runnel::text::internal {

StatusOr<ModelFolder> ModelFolder::Open(const std::string& path,
                                        const std::vector<std::string>& readable_folders) {
  if (!IsFolder(path))
    return NotFound(path, " is not a folder; give one that a model has been downloaded to");
  for (const char* name : {"config.json", "modules.json"}) {
    ModelFolder folder;
    folder.anchor_ = JoinPath(path, name);
    folder.readable_folders_ = readable_folders;
    if (PathExists(folder.anchor_)) return folder;
  }
  return NotFound(path, " has no config.json");
}

ModelFolder ModelFolder::Subfolder(const std::string& name) const {
  ModelFolder inner = *this;
  if (!name.empty()) inner.prefix_ += name + "/";
  return inner;
}

std::string ModelFolder::path() const {
  return prefix_.empty() ? FolderOf(anchor_) : JoinPath(FolderOf(anchor_), prefix_);
}

bool ModelFolder::Has(const std::string& name) const { return PathExists(JoinPath(path(), name)); }

StatusOr<std::string> ModelFolder::Find(const std::string& name) const {
  return safetensors::PathBeside(anchor_, prefix_ + name, readable_folders_);
}

StatusOr<Config> ModelFolder::ReadConfig(const std::string& name) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::string file, Find(name));
  return Config::Read(file);
}

StatusOr<Config> ModelFolder::ReadOptionalConfig(const std::string& name) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::string file, Find(name));
  return PathExists(file) ? Config::Read(file) : Config();
}

}  // namespace runnel::text::internal
