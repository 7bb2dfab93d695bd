#include "cli/op_reference.h"

#include <algorithm>
#include <map>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "runnel/core/framework/dtype_traits.h"

namespace runnel::cli {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::StrJoin;

constexpr std::string_view kPreface = R"(# Op reference

Generated from the ops' definitions by `runnel ops --reference`. Names, inputs and attributes are
TensorFlow's. Each op is a function in `runnel::ops`, except for those under "legacy", which
only an imported graph can have. `number` is any floating-point or integer type.
)";

// "ops/math/ranges.cc" and "ops/math_ops.cc" both give "math".
std::string FamilyOf(const OpDef& op) {
  if (op.Has(OpTrait::kLegacy)) return "legacy";
  const std::vector<std::string_view> parts = absl::StrSplit(op.file, "ops/");
  const std::string_view rest = parts.size() > 1 ? parts.back() : "array/";
  return absl::StrReplaceAll(absl::StripSuffix(rest.substr(0, rest.find('/')), "_ops.cc"),
                             {{"_", " "}});
}

std::string Arguments(const std::vector<ArgDef>& args) {
  return StrJoin(args, ", ", [](std::string* out, const ArgDef& arg) { *out += arg.ToString(); });
}

std::string Choices(const AttrDef& attr) {
  if (!attr.allowed_strings.empty())
    return StrCat("{'", StrJoin(attr.allowed_strings, "', '"), "'}");
  std::vector<std::string_view> names;
  const auto is_number = [](DType dtype) { return IsFloating(dtype) || IsInteger(dtype); };
  const bool has_all = std::ranges::count_if(attr.allowed_types, is_number) ==
                       std::ranges::count_if(AllDTypes(), is_number, &DTypeTraits::dtype);
  if (has_all) names.emplace_back("number");
  for (const DType dtype : attr.allowed_types) {
    if (!has_all || !is_number(dtype)) names.push_back(DTypeName(dtype));
  }
  if (names.empty()) return std::string(AttrKindName(attr.kind));
  const std::string choice = StrCat("{", StrJoin(names, ", "), "}");
  return attr.kind == AttrKind::kTypeList ? StrCat("list(", choice, ")") : choice;
}

std::string Default(const AttrValue& value) {
  if (const auto* flag = value.As<bool>()) return *flag ? "true" : "false";
  if (const auto* number = value.As<int64_t>()) return StrCat(*number);
  if (const auto* number = value.As<float>()) return StrCat(*number);
  if (const auto* text = value.As<std::string>()) return StrCat("'", absl::CEscape(*text), "'");
  if (const auto* dtype = value.As<DType>()) return StrCat(*dtype);
  if (const auto* shape = value.As<Shape>()) return StrCat(*shape);
  const auto* numbers = value.As<std::vector<int64_t>>();
  return StrCat("[", numbers ? StrJoin(*numbers, ", ") : "", "]");
}

// Outside backticks, the marks of Markdown and of HTML stay text.
std::string Prose(std::string_view text) {
  std::string prose;
  bool in_code = false;
  for (const char c : text) {
    if (c == '`') in_code = !in_code;
    if (c == '|' || (!in_code && std::string_view("\\*_<[").find(c) != std::string_view::npos))
      prose += '\\';
    prose += c == '\n' ? ' ' : c;
  }
  return prose;
}

std::string Row(const OpDef& op) {
  const std::string attrs = StrJoin(op.attrs, "; ", [](std::string* out, const AttrDef& attr) {
    StrAppend(out, attr.name, ": ", Choices(attr),
              attr.default_value ? " = " + Default(*attr.default_value) : "");
  });
  return StrCat("| **", op.name, "** | ", Prose(op.doc), " | `(", Arguments(op.inputs), ") -> (",
                Arguments(op.outputs), ")`", attrs.empty() ? "" : StrCat("<br>`", attrs, "`"),
                " |\n");
}

}  // namespace

std::string OpReference(std::span<const OpDef* const> ops) {
  std::map<std::string, std::string> rows_by_family;
  for (const OpDef* op : ops) rows_by_family[FamilyOf(*op)] += Row(*op);
  std::string page(kPreface);
  for (const auto& [family, rows] : rows_by_family)
    StrAppend(&page, "\n## ", family,
              "\n\n| Op | What it does | Signature and attributes |\n| --- | --- | --- |\n", rows);
  return page;
}

}  // namespace runnel::cli
