#include "runnel/core/framework/node_def.h"

#include "runnel/core/base/errors.h"

namespace runnel {

const ArgDef& NodeDef::InputDef(int index) const {
  for (const ArgDef& arg : op->inputs) {
    index -= arg.Size(attrs);
    if (index < 0) return arg;
  }
  throw StatusError(Internal("the op has no such input"));
}

Status NodeDef::Blame(const Status& status) const {
  if (status.ok()) return status;
  return AtLocation(location,
                    status.WithContext(absl::StrCat("node '", name, "' (", op->name, ")")));
}

Status AtLocation(const std::source_location& location, const Status& status) {
  if (status.ok() || location.line() == 0) return status;
  return status.WithContext(absl::StrCat(location.file_name(), ":", location.line()));
}

}  // namespace runnel
