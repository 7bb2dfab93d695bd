#include <algorithm>

#include "cli/json.h"
#include "cli/text_command.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/safetensors/companions.h"

namespace runnel::cli {

StatusOr<std::vector<std::string>> ReadTexts(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, INT32_MAX));
  const StatusOr<nlohmann::json> texts = safetensors::ParseJson(contents);
  if (texts.ok() && texts->is_array() &&
      std::all_of(texts->begin(), texts->end(), [](const auto& each) { return each.is_string(); }))
    return texts->get<std::vector<std::string>>();
  return InvalidArgument(path, " must hold one JSON array of strings, in UTF-8",
                         texts.ok() ? "" : ", but ", texts.status().message());
}

}  // namespace runnel::cli
