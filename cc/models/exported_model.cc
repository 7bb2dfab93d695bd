#include "runnel/cc/models/exported_model.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"

namespace runnel::internal {

StatusOr<Endpoint> StandIns::Add(Graph& graph, const Output& handle) {
  const Node& maker = *GraphAccess::NodeOf(handle);
  if (!NamesResource(maker))
    return InvalidArgument("the handle from '", handle.name(), "' cannot be exported");
  std::shared_ptr<NodeDef>& def = defs_[handle.tensor()->scalar<ResourceHandle>()->resource];
  if (def == nullptr) {
    def = std::make_shared<NodeDef>(*maker.def);
    def->name = names_.Claim(ResourceName(maker));
    def->attrs.Set("shared_name", def->name);
    def->attrs.Set("container", "");
    handles_[def.get()] = handle;
  }
  RUNNEL_ASSIGN_OR_RETURN(const Node* node, graph.AddNode(def, {}));
  return Endpoint{node};
}

Output StandIns::HandleOf(const Node& node) const {
  const auto found = handles_.find(node.def.get());
  return found == handles_.end() ? Output() : found->second;
}

}  // namespace runnel::internal
