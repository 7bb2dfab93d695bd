#include "runnel/cc/generator/cc_syntax.h"

#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "runnel/core/framework/dtype_traits.h"

namespace runnel::generator {
namespace {

constexpr std::string_view kTakenNames =
    " scope options location operation alignas alignof and asm auto bool break case catch char "
    "class"
    " compl concept const continue default delete do double else enum explicit export extern false"
    " float for friend goto if inline int long mutable namespace new not operator or private"
    " protected public register requires return short signed sizeof static struct switch template"
    " this throw true try typedef typeid typename union unsigned using virtual void volatile while"
    " xor ";

std::string Spell(bool value) { return value ? "true" : "false"; }
std::string Spell(int64_t value) { return absl::StrCat(value); }
std::string Spell(const std::string& value) {
  return absl::StrCat("\"", absl::CEscape(value), "\"");
}
std::string Spell(DType value) { return absl::StrCat("DType::", TraitsOf(value).enumerator); }

std::string Spell(float value) {
  if (std::isnan(value)) return "__builtin_nanf(\"\")";
  if (std::isinf(value)) return value < 0 ? "-__builtin_inff()" : "__builtin_inff()";
  std::array<char, 32> digits;
  const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string Spell(const Shape& value);

template <typename T>
std::string Spell(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) absl::StrAppend(&text, text.empty() ? "" : ", ", Spell(value));
  return absl::StrCat("{", text, "}");
}

std::string Spell(const Shape& value) {
  if (!value.has_rank()) return "runnel::Shape::UnknownRank()";
  return "runnel::Shape" + Spell(std::vector(value.dims().begin(), value.dims().end()));
}

template <typename... Ts>
std::string SpellAnyOf(const AttrValue& value) {
  return ((value.As<Ts>() ? Spell(*value.As<Ts>()) : "") + ...);
}

}  // namespace

std::string VariableName(std::string_view name) {
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])) snake += '_';
    snake += absl::ascii_tolower(name[i]);
  }
  return absl::StrContains(kTakenNames, absl::StrCat(" ", snake, " ")) ? snake + "_arg" : snake;
}

// Shape is qualified because runnel::ops has a function of that name.
std::string_view MemberType(AttrKind kind) {
  static constexpr auto kTypes = std::to_array<std::string_view>(
      {"bool", "int64_t", "float", "std::string", "DType", "runnel::Shape", "Tensor",
       "std::shared_ptr<const FunctionBody>", "std::vector<int64_t>", "std::vector<float>",
       "std::vector<std::string>", "std::vector<DType>", "std::vector<runnel::Shape>",
       "std::vector<std::shared_ptr<const FunctionBody>>"});
  return kTypes.at(static_cast<size_t>(kind));
}

std::string ParameterType(AttrKind kind) {
  const bool is_small = kind == AttrKind::kBool || kind == AttrKind::kInt ||
                        kind == AttrKind::kFloat || kind == AttrKind::kType;
  return is_small ? std::string(MemberType(kind)) : absl::StrCat("const ", MemberType(kind), "&");
}

std::string Expression(const AttrValue& value) {
  return SpellAnyOf<bool, int64_t, float, std::string, DType, Shape, std::vector<int64_t>,
                    std::vector<float>, std::vector<std::string>, std::vector<DType>,
                    std::vector<Shape>>(value);
}

std::string Comment(std::string_view text) {
  constexpr size_t kColumns = 100;
  std::string comment;
  // A backslash at the end of a line would swallow the next one.
  const auto add_line = [&](const std::string& line) {
    absl::StrAppend(&comment, line, line.ends_with('\\') ? " .\n" : "\n");
  };
  for (const std::string_view paragraph : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    std::string line = "//";
    for (const std::string_view word : absl::StrSplit(paragraph, ' ', absl::SkipWhitespace())) {
      if (line != "//" && line.size() + 1 + word.size() > kColumns)
        add_line(std::exchange(line, "//"));
      absl::StrAppend(&line, " ", word);
    }
    add_line(line);
  }
  return comment;
}

}  // namespace runnel::generator
