#include "runnel/text/test_folders.h"

#include <filesystem>

#include <nlohmann/json.hpp>

#include "runnel/testing/files.h"

namespace runnel::test {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::string CopyOfModel(const std::vector<std::string>& parts) {
  const fs::path data = kTextData;
  const fs::path folder = NewFolder();
  WriteBytes(folder / "tokenizer.json", ReadBytes(data / "tokenizer.json"));
  for (const std::string& part : parts) {
    for (const fs::path& file : fs::recursive_directory_iterator(data / part)) {
      const fs::path copy = folder / file.lexically_relative(data / part);
      fs::create_directories(copy.parent_path());
      if (!fs::is_directory(file)) WriteBytes(copy, ReadBytes(file));
    }
  }
  return folder;
}

void PatchJson(const std::string& path, const std::string& patch) {
  Json value = fs::exists(path) ? Json::parse(ReadBytes(path)) : Json::object();
  value.merge_patch(Json::parse(patch));
  WriteBytes(path, value.dump());
}

std::vector<std::string> SampleTexts() {
  return Json::parse(ReadBytes(fs::path(kTextData) / "texts.json"));
}

}  // namespace runnel::test
