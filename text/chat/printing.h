// Values as text: Python's str and json.dumps, and json.loads.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runnel/text/chat/value.h"

namespace runnel::text::jinja {

void AppendText(const Value& value, Heap& heap, std::string& out);
std::string TextOf(const Value& value, Heap& heap);

struct JsonStyle {
  std::optional<std::string> indent = std::nullopt;
  std::string after_item = ", ";
  std::string after_key = ": ";
  bool escapes_unicode = false;
  bool sorts_keys = false;
};

std::string ToJson(const Value& value, const JsonStyle& style, Heap& heap);

// `name` is for errors.
Value FromJson(std::string_view json, std::string_view name, Heap& heap);

}  // namespace runnel::text::jinja
