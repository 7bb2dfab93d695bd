#include "runnel/cc/variable_store.h"

#include "runnel/core/framework/op_registry.h"

namespace runnel::internal {

StatusOr<std::vector<Tensor>> VariableStore::RunOnEach(std::string_view op_name, Handles handles,
                                                       std::span<const Tensor> values) const {
  if (handles.empty()) return std::vector<Tensor>();
  RUNNEL_ASSIGN_OR_RETURN(const OpDef* op, FindOp(op_name));
  const auto graph = std::make_shared<Graph>();
  FunctionBody function = {graph, {}, {}, {}};
  for (size_t i = 0; i < handles.size(); ++i) {
    std::vector<Endpoint> inputs = {{graph->AddCopy(*handles[i], {}, {})}};
    if (!values.empty()) {
      inputs.push_back(graph->AddArgument("value", {values[i].dtype(), values[i].shape()}));
      function.arguments.push_back(inputs.back());
    }
    Attrs attrs;
    if (op->FindAttr("dtype")) attrs.Set("dtype", handles[i]->outputs[0].handle.dtype);
    RUNNEL_ASSIGN_OR_RETURN(attrs, op->CompleteAttrs(std::move(attrs)));
    const auto def = std::make_shared<NodeDef>(handles[i]->name(), op, std::move(attrs));
    RUNNEL_ASSIGN_OR_RETURN(const Node* node, graph->AddNode(def, std::move(inputs)));
    if (node->num_outputs() > 0) function.results.push_back({node});
  }
  std::vector<Tensor> results(function.results.size());
  RUNNEL_ASSIGN_OR_RETURN(const auto compiled, backend_.CompileFunction(std::move(function)));
  RUNNEL_RETURN_IF_ERROR(compiled->Run(values, results, control_));
  return results;
}

StatusOr<std::vector<bool>> VariableStore::AreInitialized(Handles handles) const {
  RUNNEL_ASSIGN_OR_RETURN(const auto answers, RunOnEach("VarIsInitializedOp", handles));
  std::vector<bool> flags(answers.size());
  for (size_t i = 0; i < answers.size(); ++i) flags[i] = *answers[i].scalar<bool>();
  return flags;
}

StatusOr<std::vector<Tensor>> VariableStore::Read(Handles handles) const {
  return RunOnEach("ReadVariableOp", handles);
}

Status VariableStore::Assign(Handles handles, std::span<const Tensor> values) const {
  return RunOnEach("AssignVariableOp", handles, values).status();
}

Status VariableStore::Destroy(Handles handles) const {
  return RunOnEach("DestroyResourceOp", handles).status();
}

}  // namespace runnel::internal
