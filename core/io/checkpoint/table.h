// LevelDB's table format, in which a checkpoint's index is stored. Indexes are small, so a table
// is converted whole.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel {

using Table = std::map<std::string, std::string, std::less<>>;

// The most bytes that a table may have, as a file and once decoded.
inline constexpr int64_t kMaxTableBytes = int64_t{256} << 20;

std::string EncodeTable(const Table& table);

// DATA_LOSS if the bytes are truncated or corrupt.
StatusOr<Table> DecodeTable(std::string_view file);

}  // namespace runnel
