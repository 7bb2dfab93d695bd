#include "runnel/cc/models/restored_variables.h"

#include <set>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/compiler/inline.h"
#include "runnel/core/compiler/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/models/resource_names.h"
#include "runnel/core/io/models/saved_model_reader.h"
#include "runnel/core/io/tensor_bundle.h"

namespace runnel::internal {
namespace {

bool IsVariable(const Node& node) { return node.op().name == "VarHandleOp"; }

// The variables whose first use does not give them a value, or merely ask whether they have one.
StatusOr<std::set<std::string>> VariablesRead(const FunctionBody& function) {
  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody inlined, InlineCalls(function));
  std::set<std::string> used;
  std::set<std::string> read;
  for (const Node* node : inlined.graph->nodes()) {
    if (!node->effects.uses_resources) continue;
    for (Endpoint input : node->inputs) {
      while (input.node->op().Has(OpTrait::kView)) input = input.node->inputs[0];
      const bool needs_value =
          node->op().name != "AssignVariableOp" && node->op().name != "VarIsInitializedOp";
      if (IsVariable(*input.node) && used.insert(input.node->name()).second && needs_value)
        read.insert(input.node->name());
    }
  }
  return read;
}

}  // namespace

StatusOr<FunctionBody> ExtractSignature(const std::shared_ptr<const Graph>& graph,
                                        const Signature& signature) {
  FunctionBody request = {.graph = graph, .arguments = {}, .results = {}, .targets = {}};
  for (const auto& [values, endpoints] : {std::pair(&signature.inputs, &request.arguments),
                                          std::pair(&signature.outputs, &request.results)}) {
    for (const auto& [key, value] : *values) {
      RUNNEL_RETURN_IF_ERROR(value.status());
      if (GraphAccess::NodeOf(value)->graph != graph.get())
        return InvalidArgument("'", key, "' belongs to another graph than the session's");
      endpoints->push_back(GraphAccess::EndpointOf(value));
    }
  }
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody needed, ExtractRun(request));
  return ExposeIntermediates(std::move(needed));
}

StatusOr<RestoredVariables> RestoredVariables::Of(const Session& session,
                                                  const std::shared_ptr<Graph>& graph) {
  std::vector<const Node*> nodes = graph->nodes();
  std::erase_if(nodes, [](const Node* node) { return !IsVariable(*node); });
  RunRequest request;
  for (const Node* node : nodes)
    request.fetches.emplace_back(GraphAccess::OutputOf(GraphAccess::Wrap(graph, node)));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> handles, session.Run(request));
  RestoredVariables variables;
  variables.graph_ = graph;
  for (size_t i = 0; i < nodes.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(VariableResource * variable, VariableResource::Of(handles[i]));
    variables.entries_[nodes[i]->name()] = {
        nodes[i], {handles[i].scalar<ResourceHandle>()->resource, variable}};
  }
  return variables;
}

Status RestoredVariables::FillFromObjects(const std::string& checkpoint,
                                          const std::map<std::string, int>& objects) {
  std::vector<const Entry*> empty;
  std::vector<int> numbers;
  for (const auto& [name, entry] : entries_) {
    if (entry.variable->is_initialized() || !objects.contains(name)) continue;
    empty.push_back(&entry);
    numbers.push_back(objects.at(name));
  }
  if (empty.empty()) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const auto values, ReadObjectValues(checkpoint, numbers));
  const auto pool = std::make_shared<BufferPool>();
  for (size_t i = 0; i < empty.size(); ++i) {
    const auto value = values.find(numbers[i]);
    if (value == values.end()) continue;
    const HandleType& type = empty[i]->node->outputs[0].handle;
    if (value->second.dtype() != type.dtype ||
        !type.shape.IsCompatibleWith(value->second.shape())) {
      return InvalidArgument("variable '", empty[i]->variable->name(), "' is ", type.dtype,
                             type.shape, ", but ", value->second.dtype(), value->second.shape(),
                             " in ", checkpoint);
    }
    RUNNEL_RETURN_IF_ERROR(empty[i]->variable->Assign(value->second, *pool));
  }
  return OkStatus();
}

std::set<std::string> VariablesOf(const FunctionBody& function) {
  std::set<std::string> names;
  for (const Node* node : function.graph->nodes()) {
    if (IsVariable(*node)) names.insert(node->name());
  }
  return names;
}

StatusOr<bool> RestoredVariables::FillOnly(const std::set<std::string>& names,
                                           const std::string& checkpoint,
                                           const std::map<std::string, int>& objects) {
  if (std::ranges::any_of(graph_->nodes(), [](const Node* node) {
        return NamesResource(*node) && !IsVariable(*node);
      }))
    return false;
  std::map<std::string, int> wanted;
  for (const std::string& name : names) {
    if (!objects.contains(name)) return false;
    wanted[name] = objects.at(name);
  }
  RUNNEL_RETURN_IF_ERROR(FillFromObjects(checkpoint, wanted));
  return std::ranges::all_of(
      names, [&](const std::string& name) { return entries_.at(name).variable->is_initialized(); });
}

Status RestoredVariables::CheckReady(const Signature& signature, const std::string& checkpoint) {
  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody function, ExtractSignature(graph_, signature));
  std::set<std::string> empty;
  for (const Node* node : function.graph->nodes()) {
    if (!IsVariable(*node)) continue;
    Entry& entry = entries_.at(node->name());
    entry.is_used = true;
    if (!entry.variable->is_initialized()) empty.insert(node->name());
  }
  if (empty.empty()) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const std::set<std::string> read, VariablesRead(function));
  std::vector<std::string> missing;
  for (const std::string& name : empty) {
    if (read.contains(name)) missing.push_back(entries_.at(name).variable->name());
  }
  if (missing.empty()) return OkStatus();
  return FailedPrecondition(BundleExists(checkpoint)
                                ? "the checkpoint gives"
                                : absl::StrCat(checkpoint, ".index is missing, so there is"),
                            " no value for these variables: ", absl::StrJoin(missing, ", "));
}

void RestoredVariables::ReleaseUnused() const {
  // Two nodes may name one variable.
  std::set<const VariableResource*> used;
  for (const auto& [name, entry] : entries_) {
    if (entry.is_used) used.insert(entry.variable.get());
  }
  for (const auto& [name, entry] : entries_) {
    if (!used.contains(entry.variable.get())) entry.variable->Destroy();
  }
}

}  // namespace runnel::internal
