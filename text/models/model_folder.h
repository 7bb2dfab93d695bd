// Finds the files of a model, and none outside its folder.

#pragma once

#include <string>
#include <vector>

#include "runnel/text/models/config.h"

namespace runnel::text::internal {

class ModelFolder {
 public:
  static StatusOr<ModelFolder> Open(const std::string& path,
                                    const std::vector<std::string>& readable_folders);

  // `name` comes from a file, and may be empty.
  ModelFolder Subfolder(const std::string& name) const;

  std::string path() const;
  const std::vector<std::string>& readable_folders() const { return readable_folders_; }

  bool Has(const std::string& name) const;
  // Its path, unless it leads outside.
  StatusOr<std::string> Find(const std::string& name) const;

  StatusOr<Config> ReadConfig(const std::string& name) const;
  // With no settings if the file is missing.
  StatusOr<Config> ReadOptionalConfig(const std::string& name) const;

 private:
  // The file by which links are judged to be the model's own.
  std::string anchor_;
  // Empty, or ends with a slash.
  std::string prefix_;
  std::vector<std::string> readable_folders_;
};

}  // namespace runnel::text::internal
