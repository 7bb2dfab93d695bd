#include "runnel/cc/models/export.h"

#include <set>

#include "runnel/cc/graph_access.h"
#include "runnel/cc/models/restored_variables.h"
#include "runnel/cc/session_access.h"
#include "runnel/cc/variable_store.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/compiler/freeze.h"
#include "runnel/core/compiler/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/models/model_writer.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::SessionAccess;

StatusOr<NamedFunction> Extract(const Session& session, const Signature& signature) {
  RUNNEL_RETURN_IF_ERROR(SessionAccess::ModelOf(session).status());
  if (signature.outputs.empty()) return InvalidArgument("a signature needs an output");
  NamedFunction function;
  RUNNEL_ASSIGN_OR_RETURN(function.body,
                          internal::ExtractSignature(SessionAccess::GraphOf(session), signature));
  for (const auto& [key, value] : signature.inputs) function.inputs.push_back(key);
  for (const auto& [key, value] : signature.outputs) function.outputs.push_back(key);
  return function;
}

// With the values that they have now.
Status AddVariables(const Session& session, const FunctionBody& function,
                    std::vector<SavedVariable>& variables) {
  std::set<std::string> trainable;
  for (const Variable& variable : SessionAccess::ModelOf(session).variables()) {
    if (variable.is_trainable()) trainable.insert(variable.name());
  }
  std::vector<const Node*> handles = function.graph->nodes();
  std::erase_if(handles, [](const Node* node) { return node->op().name != "VarHandleOp"; });
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          internal::VariableStore(SessionAccess::BackendOf(session)).Read(handles));
  for (size_t i = 0; i < handles.size(); ++i)
    variables.push_back({handles[i], values[i], trainable.contains(handles[i]->name())});
  return OkStatus();
}

Status Save(const Session& session, const std::map<std::string, Signature>& signatures,
            const std::string& folder, const ExportOptions& options) {
  if (signatures.empty()) return InvalidArgument("a model needs a signature");
  ModelToSave model;
  for (const auto& [key, signature] : signatures) {
    const StatusOr<NamedFunction> function = Extract(session, signature);
    RUNNEL_RETURN_IF_ERROR(function.status().WithContext(absl::StrCat("signature '", key, "'")));
    RUNNEL_RETURN_IF_ERROR(
        AddVariables(session, (model.signatures[key] = *function).body, model.variables));
  }
  if (!options.initializer.empty()) {
    RUNNEL_RETURN_IF_ERROR(options.initializer.status());
    const Node* target = GraphAccess::NodeOf(options.initializer);
    const std::shared_ptr<const Graph>& graph = SessionAccess::GraphOf(session);
    if (target->graph != graph.get())
      return InvalidArgument("the initializer belongs to another graph than the session's");
    RUNNEL_ASSIGN_OR_RETURN(
        FunctionBody initializer,
        ExtractRun({.graph = graph, .arguments = {}, .results = {}, .targets = {target}}));
    RUNNEL_ASSIGN_OR_RETURN(initializer, ExposeIntermediates(initializer));
    RUNNEL_RETURN_IF_ERROR(
        AddVariables(session, model.initializer.emplace(initializer), model.variables));
  }
  return WriteSavedModel(folder, model);
}

Status SaveFrozen(const Session& session, const Signature& signature, const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(NamedFunction function, Extract(session, signature));
  std::vector<SavedVariable> variables;
  RUNNEL_RETURN_IF_ERROR(AddVariables(session, function.body, variables));
  std::map<const Node*, Tensor> values;
  for (const SavedVariable& variable : variables) values[variable.handle] = variable.value;
  RUNNEL_ASSIGN_OR_RETURN(function.body, Freeze(function.body, values));
  return WriteGraphDef(path, function);
}

}  // namespace

Status ExportSavedModel(const Session& session, const std::map<std::string, Signature>& signatures,
                        const std::string& folder, const ExportOptions& options) {
  return CatchExceptions([&] { return Save(session, signatures, folder, options); });
}

Status ExportFrozenGraph(const Session& session, const Signature& signature,
                         const std::string& path) {
  return CatchExceptions([&] { return SaveFrozen(session, signature, path); });
}

}  // namespace runnel
