#include "runnel/core/framework/op_spec.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel {
namespace {

// The text on either side of the first `separator`; all of it is on the left if there is none.
std::pair<std::string_view, std::string_view> SplitAt(std::string_view text,
                                                      std::string_view separator) {
  const size_t at = std::min(text.find(separator), text.size());
  return {absl::StripAsciiWhitespace(text.substr(0, at)),
          absl::StripAsciiWhitespace(text.substr(std::min(at + separator.size(), text.size())))};
}

// Removes `open` and `close` from the ends of `text`, if both are there.
bool Unwrap(std::string_view& text, char open, char close) {
  if (text.size() < 2 || text.front() != open || text.back() != close) return false;
  text = text.substr(1, text.size() - 2);
  return true;
}

bool Parse(std::string_view text, bool& value) { return absl::SimpleAtob(text, &value); }
bool Parse(std::string_view text, int64_t& value) { return absl::SimpleAtoi(text, &value); }
bool Parse(std::string_view text, float& value) { return absl::SimpleAtof(text, &value); }

bool Parse(std::string_view text, std::string& value) {
  if (!Unwrap(text, '\'', '\'')) return false;
  value = text;
  return true;
}

bool Parse(std::string_view text, DType& value) {
  value = DTypeNamed(text.starts_with("DT_") ? absl::AsciiStrToLower(text.substr(3))
                                             : std::string(text));
  return IsValid(value);
}

bool Parse(std::string_view text, Shape& value);

template <typename T>
bool ParseList(std::string_view text, char open, char close, std::vector<T>& values) {
  if (!Unwrap(text, open, close)) return false;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    if (!Parse(absl::StripAsciiWhitespace(item), values.emplace_back())) return false;
  }
  return true;
}

template <typename T>
bool Parse(std::string_view text, std::vector<T>& values) {
  return ParseList(text, '[', ']', values);
}

bool Parse(std::string_view text, Shape& value) {
  std::vector<int64_t> dims;
  if (text != "unknown" && !Parse(text, dims)) return false;
  value = text == "unknown" ? Shape::UnknownRank() : Shape(dims);
  return true;
}

template <typename... Ts>
std::optional<AttrValue> ParseAs(AttrKind kind, std::string_view text) {
  std::optional<AttrValue> parsed;
  const auto attempt = [&]<typename T>(T value) {
    if (kind == AttrValue::KindOf<T>() && Parse(text, value)) parsed = value;
  };
  (attempt(Ts()), ...);
  return parsed;
}

// A choice of types may name all numbers at once.
bool ParseTypes(std::string_view text, std::vector<DType>& types) {
  if (text != "numbertype" && !Unwrap(text, '{', '}')) return false;
  for (const std::string_view item : absl::StrSplit(text, ',')) {
    const std::string_view name = absl::StripAsciiWhitespace(item);
    if (name != "numbertype" && !Parse(name, types.emplace_back())) return false;
    for (const DTypeTraits& type : AllDTypes()) {
      const bool is_number = IsFloating(type.dtype) || IsInteger(type.dtype);
      if (name == "numbertype" && is_number) types.push_back(type.dtype);
    }
  }
  return true;
}

bool ParseKind(std::string_view text, AttrDef& attr) {
  if (text.starts_with("{'")) {
    attr.kind = AttrKind::kString;
    return ParseList(text, '{', '}', attr.allowed_strings);
  }
  if (text.starts_with('{') || text == "numbertype") {
    attr.kind = AttrKind::kType;
    return ParseTypes(text, attr.allowed_types);
  }
  for (int kind = 0; kind <= static_cast<int>(AttrKind::kFunctionList); ++kind) {
    attr.kind = static_cast<AttrKind>(kind);
    if (text == AttrKindName(attr.kind)) return true;
  }
  attr.kind = AttrKind::kTypeList;
  return absl::ConsumePrefix(&text, "list") && Unwrap(text, '(', ')') &&
         ParseTypes(text, attr.allowed_types);
}

}  // namespace

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text.front()) &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

StatusOr<ArgDef> ParseArgSpec(std::string_view spec) {
  auto [name, type] = SplitAt(spec, ":");
  ArgDef arg;
  arg.name = name;
  if (const auto [count, element] = SplitAt(type, "*"); !element.empty()) {
    arg.number_attr = count;
    type = element;
  }
  if (!IsIdentifier(name) || !IsIdentifier(type)) {
    return InvalidArgument("\"", spec, "\" is not of the form \"name: type\"");
  }
  arg.dtype = DTypeNamed(type);
  if (!IsValid(arg.dtype)) arg.type_attr = type;
  return arg;
}

StatusOr<AttrDef> ParseAttrSpec(std::string_view spec) {
  const auto [name, rest] = SplitAt(spec, ":");
  const auto [constrained_kind, default_text] = SplitAt(rest, " = ");
  const auto [kind, minimum] = SplitAt(constrained_kind, ">=");
  AttrDef attr;
  attr.name = name;
  if (!IsIdentifier(name) || !ParseKind(kind, attr)) {
    return InvalidArgument("\"", spec, "\" is not of the form \"name: kind\", with a known kind");
  }
  if (!minimum.empty() &&
      (attr.kind != AttrKind::kInt || !Parse(minimum, attr.minimum.emplace()))) {
    return InvalidArgument("\"", spec, "\" has a minimum that is not an int's");
  }
  if (default_text.empty()) return attr;
  attr.default_value =
      ParseAs<bool, int64_t, float, std::string, DType, Shape, std::vector<int64_t>,
              std::vector<float>, std::vector<std::string>, std::vector<DType>, std::vector<Shape>>(
          attr.kind, default_text);
  if (!attr.default_value) {
    return InvalidArgument("\"", spec, "\" has a default that is no ", AttrKindName(attr.kind));
  }
  RUNNEL_RETURN_IF_ERROR(attr.Validate(*attr.default_value));
  return attr;
}

}  // namespace runnel
