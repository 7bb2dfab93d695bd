// Reads the JSON of requests, which may have NaN and Infinity, and writes that of answers.

#pragma once

#include <boost/json/value.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel::serving::internal {

namespace json = boost::json;

inline constexpr int kMaxJsonDepth = 40;

// The text must be an object.
StatusOr<json::value> ParseObject(std::string_view text);

std::string Dump(const json::value& value);

bool IsUtf8(std::string_view text);
// The text itself if it is UTF-8, and otherwise with escapes.
std::string AsUtf8(std::string_view text);

// As in "a string" or "the number 1.5", for messages.
std::string Describe(const json::value& value);

// The members of an object are read without checks, and status() is then checked once. One that is
// null counts as missing.
class Fields {
 public:
  // `name` says what the value is, in messages. Null has no members.
  Fields(const json::value* value, std::string_view name);

  const json::value* Find(std::string_view key) const;
  std::optional<std::string_view> Text(std::string_view key);
  std::optional<bool> Flag(std::string_view key);
  std::optional<double> Number(std::string_view key, double low, double high);
  std::optional<int64_t> Integer(std::string_view key, int64_t low, int64_t high = INT64_MAX);
  const json::array* Array(std::string_view key);

  // Records INVALID_ARGUMENT: "'KEY' must be `what`".
  void Demand(bool holds, std::string_view key, std::string_view what);
  const Status& status() const { return status_; }

 private:
  const json::object* object_ = nullptr;
  Status status_;
};

}  // namespace runnel::serving::internal
