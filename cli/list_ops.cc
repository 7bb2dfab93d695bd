// `runnel ops`.

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/op_reference.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/onnx/node.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel::cli {
namespace {

void PrintNames(const std::vector<std::string_view>& names, const Command& command) {
  if (command.json) {
    PrintJson(names);
  } else {
    for (const std::string_view name : names) PrintLine(name);
  }
}

// The tables of docs/onnx.md.
void PrintOnnxReference() {
  std::map<std::string_view, std::vector<std::string_view>> domains;
  for (const auto& [qualified, op] : onnx::AllOnnxOps()) {
    const std::string_view name = qualified;
    const size_t dot = name.rfind('.');
    domains[dot == std::string_view::npos ? "" : name.substr(0, dot)].push_back(
        name.substr(dot + 1));
  }
  PrintLine("| Domain | Newest opset | Ops |\n| --- | --- | --- |");
  for (const auto& [domain, names] : domains) {
    PrintLine(absl::StrCat("| `", domain.empty() ? "ai.onnx" : domain, "` | ",
                           onnx::NewestOpsets().find(domain)->second, " | ",
                           absl::StrJoin(names, ", "), " |"));
  }
  PrintLine("\n| Op | Note |\n| --- | --- |");
  for (const auto& [name, op] : onnx::AllOnnxOps()) {
    if (!op.traits.note.empty()) PrintLine(absl::StrCat("| ", name, " | ", op.traits.note, " |"));
  }
}

void ListOnnxOps(const Command& command) {
  std::vector<std::string_view> names;
  for (const auto& [name, op] : onnx::AllOnnxOps()) names.push_back(name);
  if (command.reference) {
    PrintOnnxReference();
  } else {
    PrintNames(names, command);
  }
}

}  // namespace

Status ListOps(const Command& command) {
  if (command.onnx) {
    ListOnnxOps(command);
    return OkStatus();
  }
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  RUNNEL_ASSIGN_OR_RETURN(std::vector<const OpDef*> ops, AllOps());
  std::erase_if(ops, [&](const OpDef* op) {
    const StatusOr<GradientFunction> gradient = internal::FindGradient(op->name);
    const bool has_gradient =
        gradient.ok() && *gradient != NoGradients && *gradient != NotDifferentiable;
    return op->is_internal() || (command.differentiable && !has_gradient);
  });
  if (command.reference) {
    PrintLine(absl::StripTrailingAsciiWhitespace(OpReference(ops)));
    return OkStatus();
  }
  std::vector<std::string_view> names;
  names.reserve(ops.size());
  for (const OpDef* op : ops) names.push_back(op->name);
  PrintNames(names, command);
  return OkStatus();
}

}  // namespace runnel::cli
