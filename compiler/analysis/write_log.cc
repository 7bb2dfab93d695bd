#include "runnel/compiler/analysis/write_log.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"

namespace runnel::passes {

void WriteLog::Note(const Node& node) {
  if (!node.effects.writes_resources) return;
  RUNNEL_DCHECK(node.id > last_);
  last_ = node.id;
  if (node.effects.calls_functions) last_untraced_ = node.id;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (node.inputs[i].info().dtype != DType::kResource || !node.def->InputDef(i).is_written)
      continue;
    if (const Resource* resource = node.inputs[i].info().resource()) {
      by_resource_[resource] = node.id;
    } else {
      last_untraced_ = node.id;
    }
  }
}

int WriteLog::LastWriteOf(Endpoint handle) const {
  const Resource* resource = handle.info().resource();
  if (resource == nullptr) return last_;
  const auto found = by_resource_.find(resource);
  return std::max(last_untraced_, found == by_resource_.end() ? -1 : found->second);
}

}  // namespace runnel::passes
