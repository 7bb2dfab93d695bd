// `runnel ops`.

#include <absl/strings/ascii.h>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/op_reference.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel::cli {

Status ListOps(const Command& command) {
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
  Json names = Json::array();
  for (const OpDef* op : ops) {
    if (command.json) {
      names.push_back(op->name);
    } else {
      PrintLine(op->name);
    }
  }
  if (command.json) PrintJson(names);
  return OkStatus();
}

}  // namespace runnel::cli
