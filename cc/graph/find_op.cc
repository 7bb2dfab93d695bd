#include "runnel/cc/graph/find_op.h"

#include "runnel/core/framework/op_registry.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel::internal {

StatusOr<const OpDef*> FindOpOrLoadPlugins(std::string_view type) {
  StatusOr<const OpDef*> op = FindOp(type);
  if (op.status().code() != StatusCode::kNotFound) return op;
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  return FindOp(type);
}

}  // namespace runnel::internal
