// Finds and reads the files that come with a model's weights, such as an index or a config.json.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "runnel/core/base/status.h"

namespace runnel::safetensors {

// The path of `name` in the folder of the file `anchor`. The name cannot be absolute or have "..",
// and a link must be the model's own (see OwnFileOf), or lead into that folder or a readable one.
StatusOr<std::string> PathBeside(const std::string& anchor, const std::string& name,
                                 const std::vector<std::string>& readable_folders);

// The most bytes of a header or a JSON file. It is the limit of the `safetensors` library.
inline constexpr int64_t kMaxJsonBytes = 100'000'000;

// DATA_LOSS unless it is JSON, nested at most 64 deep.
StatusOr<nlohmann::json> ParseJson(std::string_view text);
// Errors name the file.
StatusOr<nlohmann::json> ReadJson(const std::string& path);

}  // namespace runnel::safetensors
