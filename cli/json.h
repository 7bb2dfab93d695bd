
#pragma once

#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace runnel::cli {

using Json = nlohmann::ordered_json;

// A name in a model need not be UTF-8, as JSON must.
inline std::string JsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline void PrintJson(const Json& value) { PrintLine(JsonText(value)); }

}  // namespace runnel::cli
