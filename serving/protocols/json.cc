#include "runnel/serving/protocols/json.h"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>

#include <absl/strings/escaping.h>
#include <utf8proc.h>

#include "runnel/core/base/errors.h"

namespace runnel::serving::internal {

StatusOr<json::value> ParseObject(std::string_view text) {
  json::parse_options options;
  options.max_depth = kMaxJsonDepth;
  options.numbers = json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  unsigned char stack[4096];
  json::parser parser({}, options, stack);
  parser.reset(json::make_shared_resource<json::monotonic_resource>(sizeof(stack)));
  // Some editors begin a file with this mark, and curl sends it on.
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  boost::system::error_code error;
  const size_t read = parser.write(text, error);
  if (error == json::error::too_deep)
    return InvalidArgument("the JSON is nested more than ", kMaxJsonDepth, " deep");
  if (error) return InvalidArgument("the body is not JSON: ", error.message(), " at byte ", read);
  json::value value = parser.release();
  if (value.is_object()) return value;
  return InvalidArgument("the body must be a JSON object, not ", Describe(value));
}

std::string Dump(const json::value& value) { return json::serialize(value); }

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &character);
    if (size < 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string AsUtf8(std::string_view text) {
  return IsUtf8(text) ? std::string(text) : absl::CHexEscape(text);
}

std::string Describe(const json::value& value) {
  if (value.is_double()) return absl::StrCat("the number ", value.get_double());
  if (value.is_number()) return "the number " + Dump(value);
  if (value.is_string()) return "a string";
  return value.is_array() ? "a list" : value.is_object() ? "an object" : Dump(value);
}

Fields::Fields(const json::value* value, std::string_view name) {
  if (value == nullptr) return;
  object_ = value->if_object();
  if (object_ == nullptr)
    status_ = InvalidArgument(name, " must be an object, not ", Describe(*value));
}

const json::value* Fields::Find(std::string_view key) const {
  const json::value* const value = object_ != nullptr ? object_->if_contains(key) : nullptr;
  return value != nullptr && value->is_null() ? nullptr : value;
}

void Fields::Demand(bool holds, std::string_view key, std::string_view what) {
  if (!holds && status_.ok()) status_ = InvalidArgument("'", key, "' must be ", what);
}

std::optional<std::string_view> Fields::Text(std::string_view key) {
  const json::value* const value = Find(key);
  if (value != nullptr && value->is_string()) return value->get_string();
  Demand(value == nullptr, key, "a string");
  return std::nullopt;
}

std::optional<bool> Fields::Flag(std::string_view key) {
  const json::value* const value = Find(key);
  if (value != nullptr && value->is_bool()) return value->get_bool();
  Demand(value == nullptr, key, "true or false");
  return std::nullopt;
}

std::optional<double> Fields::Number(std::string_view key, double low, double high) {
  const json::value* const value = Find(key);
  if (value == nullptr) return std::nullopt;
  const auto number = value->try_to_number<double>();
  if (number && *number >= low && *number <= high) return *number;
  Demand(false, key, absl::StrCat("a number from ", low, " to ", high));
  return std::nullopt;
}

std::optional<int64_t> Fields::Integer(std::string_view key, int64_t low, int64_t high) {
  const json::value* const value = Find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_int64() && value->get_int64() >= low && value->get_int64() <= high)
    return value->get_int64();
  Demand(false, key,
         absl::StrCat("an integer from ", low, high < INT64_MAX ? absl::StrCat(" to ", high) : ""));
  return std::nullopt;
}

const json::array* Fields::Array(std::string_view key) {
  const json::value* const value = Find(key);
  Demand(value == nullptr || value->is_array(), key, "a list");
  return value != nullptr ? value->if_array() : nullptr;
}

}  // namespace runnel::serving::internal
