#include "runnel/cc/generator/wrapper_writer.h"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "runnel/cc/generator/cc_syntax.h"

namespace runnel::generator {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::StrJoin;

bool FollowsFromInputs(const OpDef& op, const AttrDef& attr) {
  return std::ranges::any_of(op.inputs, [&](const ArgDef& arg) {
    return attr.name == arg.type_attr || attr.name == arg.number_attr ||
           attr.name == arg.type_list_attr;
  });
}

std::string_view OutputType(const ArgDef& arg) {
  return arg.is_list() ? "std::vector<Output>" : "Output";
}

std::string DescribeArgs(std::span<const ArgDef> args) {
  return StrJoin(args, ", ", [](std::string* out, const ArgDef& arg) { *out += arg.ToString(); });
}

std::string Documentation(const OpDef& op) {
  std::string text = op.doc + "\n";
  if (!op.inputs.empty()) StrAppend(&text, "\nTakes ", DescribeArgs(op.inputs), ".");
  if (!op.outputs.empty()) StrAppend(&text, "\nGives ", DescribeArgs(op.outputs), ".");
  for (const AttrDef& attr : op.attrs) {
    const std::string choices =
        StrJoin(attr.allowed_types, ", ") + StrJoin(attr.allowed_strings, ", ");
    if (!choices.empty()) StrAppend(&text, "\n", attr.name, " is one of ", choices, ".");
  }
  return Comment(text);
}

// The namespace says what the prefix would.
std::string WrapperName(const OpDef& op) {
  const std::string_view rest = absl::StripPrefix(op.name, op.is_internal() ? "_" : "Runnel");
  return op.is_internal() || (!rest.empty() && absl::ascii_isupper(rest[0])) ? std::string(rest)
                                                                             : op.name;
}

class Wrapper {
 public:
  explicit Wrapper(const OpDef& op) : op_(op), name_(WrapperName(op)) {
    for (const AttrDef& attr : op.attrs) {
      if (FollowsFromInputs(op, attr)) continue;
      if (attr.default_value) {
        optional_.push_back(&attr);
      } else {
        required_.push_back(&attr);
      }
    }
  }

  std::string Declaration() const {
    std::string text;
    if (!optional_.empty()) {
      StrAppend(&text, "struct ", name_, "Options {\n");
      for (const AttrDef* attr : optional_) {
        if (!attr->default_value) continue;
        StrAppend(&text, "  ", MemberType(attr->kind), " ", VariableName(attr->name), " = ",
                  Expression(*attr->default_value), ";\n");
      }
      text += "};\n\n";
    }
    if (op_.outputs.size() > 1) {
      StrAppend(&text, "struct ", ResultType(), " {\n");
      for (const ArgDef& arg : op_.outputs) {
        StrAppend(&text, "  ", OutputType(arg), " ", VariableName(arg.name), ";\n");
      }
      text += "};\n\n";
    }
    return StrCat(text, Documentation(op_), Signature(/*with_defaults=*/true), ";\n\n");
  }

  std::string Definition() const {
    std::vector<std::string> arguments;
    for (const ArgDef& arg : op_.inputs) {
      const std::string name = VariableName(arg.name);
      arguments.push_back(arg.is_list() ? name : StrCat("std::span(&", name, ", 1)"));
    }
    std::vector<std::string> attrs;
    attrs.reserve(op_.attrs.size());
    for (const AttrDef* attr : required_) {
      attrs.push_back(StrCat("{\"", attr->name, "\", ", VariableName(attr->name), "}"));
    }
    for (const AttrDef* attr : optional_) {
      attrs.push_back(StrCat("{\"", attr->name, "\", options.", VariableName(attr->name), "}"));
    }
    return StrCat(Signature(/*with_defaults=*/false),
                  " {\n  const Operation operation = scope.AddOp(\"", op_.name, "\", {",
                  StrJoin(arguments, ", "), "}, {", StrJoin(attrs, ", "),
                  "}, location);\n  return ", Result(), ";\n}\n\n");
  }

 private:
  std::string ResultType() const {
    if (op_.outputs.size() > 1) return name_ + "Result";
    return std::string(op_.outputs.empty() ? "Operation" : OutputType(op_.outputs[0]));
  }

  std::string Signature(bool with_defaults) const {
    std::vector<std::string> parameters = {"const Scope& scope"};
    for (const ArgDef& arg : op_.inputs) {
      parameters.push_back(
          StrCat(arg.is_list() ? "const InputList& " : "const Input& ", VariableName(arg.name)));
    }
    for (const AttrDef* attr : required_) {
      parameters.push_back(StrCat(ParameterType(attr->kind), " ", VariableName(attr->name)));
    }
    if (!optional_.empty()) {
      parameters.push_back(
          StrCat("const ", name_, "Options& options", with_defaults ? " = {}" : ""));
    }
    parameters.push_back(
        StrCat("Location location", with_defaults ? " = Location::current()" : ""));
    return StrCat(ResultType(), " ", name_, "(\n    ", StrJoin(parameters, ",\n    "), ")");
  }

  // An expression for how many outputs the caller expects of a list, even if the op fails.
  std::string ListSize(const ArgDef& list) const {
    const std::string attr = list.number_attr + list.type_list_attr;
    for (const ArgDef& arg : op_.inputs) {
      if (attr != arg.number_attr + arg.type_list_attr) continue;
      return StrCat("std::ssize(std::span<const Input>(", VariableName(arg.name), "))");
    }
    const std::string value =
        StrCat(op_.FindAttr(attr)->default_value ? "options." : "", VariableName(attr));
    return list.number_attr.empty() ? StrCat("std::ssize(", value, ")") : value;
  }

  std::string Result() const {
    if (op_.outputs.empty()) return "operation";
    std::vector<std::string> results;
    results.reserve(op_.outputs.size());
    bool follows_list = false;
    for (size_t i = 0; i < op_.outputs.size(); ++i) {
      results.push_back(op_.outputs[i].is_list() ? StrCat("operation.outputs_of(", i, ", ",
                                                          ListSize(op_.outputs[i]), ")")
                        : follows_list           ? StrCat("operation.outputs_of(", i, ")[0]")
                                                 : StrCat("operation.output(", i, ")"));
      follows_list |= op_.outputs[i].is_list();
    }
    return results.size() == 1 ? results[0] : StrCat("{", StrJoin(results, ", "), "}");
  }

  const OpDef& op_;
  const std::string name_;
  std::vector<const AttrDef*> required_;
  std::vector<const AttrDef*> optional_;
};

std::string InNamespaces(std::span<const OpDef* const> ops, std::string (Wrapper::*write)() const) {
  std::string public_part;
  std::string internal_part;
  for (const OpDef* op : ops) {
    std::string& part = op->is_internal() ? internal_part : public_part;
    part += (Wrapper(*op).*write)();
  }
  if (!internal_part.empty()) {
    StrAppend(&public_part, "namespace internal {\n\n", internal_part,
              "}  // namespace internal\n");
  }
  return StrCat("namespace runnel::ops {\n\n", public_part, "}  // namespace runnel::ops\n");
}

}  // namespace

WrapperFiles WriteWrappers(std::span<const OpDef* const> ops, std::string_view header_name) {
  constexpr std::string_view kNotice = "// Generated from the ops' definitions. Do not edit.\n\n";
  return {.header = StrCat(kNotice, "#pragma once\n\n#include \"runnel/cc/graph/scope.h\"\n\n",
                           InNamespaces(ops, &Wrapper::Declaration)),
          .source = StrCat(kNotice, "#include \"", header_name, "\"\n\n",
                           InNamespaces(ops, &Wrapper::Definition))};
}

}  // namespace runnel::generator
