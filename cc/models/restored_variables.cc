#include "runnel/cc/models/restored_variables.h"

#include <set>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/inline.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel::internal {
namespace {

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
      if (IsVariableHandle(*input.node) && used.insert(input.node->name()).second && needs_value)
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

RestoredVariables::RestoredVariables(const Session& session, std::shared_ptr<Graph> graph)
    : store_(SessionAccess::StoreOf(session)), graph_(std::move(graph)) {
  for (const Node* node : graph_->nodes()) {
    if (IsVariableHandle(*node)) handles_[node->name()] = node;
  }
}

StatusOr<std::vector<const Node*>> RestoredVariables::EmptyAmong(
    const std::set<std::string>& names) const {
  std::vector<const Node*> asked;
  for (const auto& [name, handle] : handles_) {
    if (names.contains(name)) asked.push_back(handle);
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<bool> has_value, store_.AreInitialized(asked));
  std::vector<const Node*> empty;
  for (size_t i = 0; i < asked.size(); ++i) {
    if (!has_value[i]) empty.push_back(asked[i]);
  }
  return empty;
}

Status RestoredVariables::FillFromObjects(const std::string& checkpoint,
                                          const std::map<std::string, int>& objects) {
  std::set<std::string> names;
  for (const auto& [name, number] : objects) names.insert(name);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const Node*> empty, EmptyAmong(names));
  if (empty.empty()) return OkStatus();
  std::vector<int> numbers(empty.size());
  for (size_t i = 0; i < empty.size(); ++i) numbers[i] = objects.at(empty[i]->name());

  RUNNEL_ASSIGN_OR_RETURN(const auto stored, ReadObjectValues(checkpoint, numbers));
  std::vector<const Node*> found;
  std::vector<Tensor> values;
  for (size_t i = 0; i < empty.size(); ++i) {
    if (!stored.contains(numbers[i])) continue;
    const Tensor& value = values.emplace_back(stored.at(numbers[i]));
    const HandleType& type = found.emplace_back(empty[i])->outputs[0].handle;
    if (value.dtype() == type.dtype && type.shape.IsCompatibleWith(value.shape())) continue;
    return InvalidArgument("variable '", ResourceName(*empty[i]), "' is ", type.dtype, type.shape,
                           ", but ", value.dtype(), value.shape(), " in ", checkpoint);
  }
  return store_.Assign(found, values);
}

std::set<std::string> VariablesOf(const FunctionBody& function) {
  std::set<std::string> names;
  for (const Node* node : function.graph->nodes()) {
    if (IsVariableHandle(*node)) names.insert(node->name());
  }
  return names;
}

StatusOr<bool> RestoredVariables::FillOnly(const std::set<std::string>& names,
                                           const std::string& checkpoint,
                                           const std::map<std::string, int>& objects) {
  if (std::ranges::any_of(graph_->nodes(), [](const Node* node) {
        return NamesResource(*node) && !IsVariableHandle(*node);
      }))
    return false;
  std::map<std::string, int> wanted;
  for (const std::string& name : names) {
    if (!objects.contains(name)) return false;
    wanted[name] = objects.at(name);
  }
  RUNNEL_RETURN_IF_ERROR(FillFromObjects(checkpoint, wanted));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const Node*> empty, EmptyAmong(names));
  return empty.empty();
}

Status RestoredVariables::CheckReady(const Signature& signature, const std::string& checkpoint) {
  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody function, ExtractSignature(graph_, signature));
  const std::set<std::string> names = VariablesOf(function);
  for (const auto& [name, handle] : handles_) {
    if (names.contains(name)) used_.insert(ResourceName(*handle));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const Node*> empty, EmptyAmong(names));
  if (empty.empty()) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const std::set<std::string> read, VariablesRead(function));
  std::vector<std::string> missing;
  for (const Node* handle : empty) {
    if (read.contains(handle->name())) missing.push_back(ResourceName(*handle));
  }
  if (missing.empty()) return OkStatus();
  return FailedPrecondition(BundleExists(checkpoint)
                                ? "the checkpoint gives"
                                : absl::StrCat(checkpoint, ".index is missing, so there is"),
                            " no value for these variables: ", absl::StrJoin(missing, ", "));
}

Status RestoredVariables::ReleaseUnused() const {
  std::vector<const Node*> unused;
  for (const auto& [name, handle] : handles_) {
    if (!used_.contains(ResourceName(*handle))) unused.push_back(handle);
  }
  return store_.Destroy(unused);
}

}  // namespace runnel::internal
