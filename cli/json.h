
#pragma once

#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace runnel::cli {

using Json = nlohmann::ordered_json;

// A name in a model need not be UTF-8, as JSON must.
inline void PrintJson(const Json& value) {
  PrintLine(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace runnel::cli
