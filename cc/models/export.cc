#include "runnel/cc/models/export.h"

#include <set>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/models/exported_model.h"
#include "runnel/cc/models/restored_variables.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/freeze.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/io/saved_model/model_writer.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::SessionAccess;

// Takes functions out of a session's graph, and reads their variables.
class Extractor {
 public:
  explicit Extractor(const Session& session) : session_(session) {
    for (const Node* node : SessionAccess::GraphOf(session)->nodes()) {
      if (NamesResource(*node)) stand_ins_.Avoid(ResourceName(*node));
    }
    for (const auto& [key, handle] : SessionAccess::RootStateOf(session).job_state().held()) {
      if (GraphAccess::IsEager(handle) && IsVariableHandle(*GraphAccess::NodeOf(handle)))
        eager_variables_[GraphAccess::EndpointOf(handle).info().resource()] = handle;
    }
  }

  StatusOr<NamedFunction> Extract(const Signature& signature) {
    RUNNEL_RETURN_IF_ERROR(SessionAccess::RootStateOf(session_).status());
    RUNNEL_RETURN_IF_ERROR(SessionAccess::AutoInitialize(session_, {}, {}, {}));
    if (signature.outputs.empty()) return InvalidArgument("a signature needs an output");
    RUNNEL_ASSIGN_OR_RETURN(
        const FunctionBody body,
        internal::ExtractSignature(SessionAccess::GraphOf(session_), signature));
    NamedFunction function;
    RUNNEL_ASSIGN_OR_RETURN(function.body, WithStandIns(body));
    for (const auto& [key, value] : signature.inputs) function.inputs.push_back(key);
    for (const auto& [key, value] : signature.outputs) function.outputs.push_back(key);
    return function;
  }

  // With the values that they have now.
  Status AddVariables(const FunctionBody& function, std::vector<SavedVariable>& variables) const {
    std::set<std::string> trainable;
    for (const Variable& variable : SessionAccess::RootStateOf(session_).variables()) {
      if (variable.is_trainable()) trainable.insert(variable.name());
    }
    std::vector<const Node*> handles = function.graph->nodes();
    std::erase_if(handles, [](const Node* node) { return !IsVariableHandle(*node); });
    std::vector<const Node*> owners = handles;
    for (const Node*& owner : owners) {
      const Output eager = stand_ins_.HandleOf(*owner);
      if (eager.empty()) continue;
      if (internal::IsTrainableHandle(eager)) trainable.insert(owner->name());
      owner = GraphAccess::NodeOf(eager);
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                            SessionAccess::StoreOf(session_).Read(owners));
    for (size_t i = 0; i < handles.size(); ++i)
      variables.push_back({handles[i], values[i], trainable.contains(handles[i]->name())});
    return OkStatus();
  }

 private:
  // A graph has the handle of an eager variable, such as a loaded model's, as a constant.
  StatusOr<FunctionBody> WithStandIns(const FunctionBody& function) {
    if (eager_variables_.empty()) return function;
    Rewriter rewriter(function);
    for (const Node* node : rewriter.nodes()) {
      const auto eager =
          eager_variables_.find(node->is_constant() ? node->outputs[0].resource() : nullptr);
      if (eager == eager_variables_.end()) {
        RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
        continue;
      }
      RUNNEL_ASSIGN_OR_RETURN(const Endpoint handle,
                              stand_ins_.Add(*rewriter.graph(), eager->second));
      rewriter.Replace(*node, std::span(&handle, 1));
    }
    return rewriter.Finish();
  }

  const Session& session_;
  std::map<const Resource*, Output> eager_variables_;
  internal::StandIns stand_ins_;
};

using TableId = std::pair<std::string, std::string>;

TableId IdOf(const Node& table) {
  return {table.def->attrs.Get<std::string>("container"), ResourceName(table)};
}

std::set<TableId> TablesWritten(const Node& op) {
  std::set<TableId> tables;
  for (const Node* handle : internal::ResourcesWritten(op)) {
    if (IsTableHandle(*handle)) tables.insert(IdOf(*handle));
  }
  return tables;
}

// The tables that the functions of a model use.
struct Tables {
  Status AddThoseOf(const Session& session, const FunctionBody& function) {
    const internal::ResourceStore store = SessionAccess::StoreOf(session);
    const std::vector<const Node*> nodes = function.graph->nodes();
    for (const Node* const& node : nodes) {
      if (!IsTableHandle(*node) || !seen.insert(IdOf(*node)).second) continue;
      RUNNEL_ASSIGN_OR_RETURN(const std::vector<bool> is_filled, store.AreInitialized({&node, 1}));
      RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> parts, store.Read({&node, 1}));
      if (is_filled[0] || parts[0].num_elements() > 0) {
        contents.push_back({node, parts[0], parts[1]});
        with_contents.insert(IdOf(*node));
      } else if (!IsMutableTable(*node)) {
        unfilled.insert(IdOf(*node));
      }
    }
    // What a signature fills itself needs nothing more.
    for (const Node* node : nodes) {
      if (seen.empty() || !node->effects.writes_resources) continue;
      for (const TableId& table : TablesWritten(*node)) self_filled.insert(table);
    }
    return OkStatus();
  }

  std::set<TableId> seen;
  std::vector<SavedTable> contents;
  std::set<TableId> with_contents;
  // These cannot be read until they are filled.
  std::set<TableId> unfilled;
  std::set<TableId> self_filled;
};

// Those of the given initializer's ops that would not overwrite what the session has in a table,
// and those of the graph's own that fill a table which is still without contents.
StatusOr<std::vector<const Node*>> InitializersToKeep(const Session& session,
                                                      const Operation& given, Tables tables) {
  std::vector<const Node*> kept;
  if (!given.empty()) {
    RUNNEL_RETURN_IF_ERROR(given.status());
    if (GraphAccess::NodeOf(given)->graph != SessionAccess::GraphOf(session).get())
      return InvalidArgument("the initializer belongs to another graph than the session's");
    kept = internal::OpsStillNeeded(*GraphAccess::NodeOf(given), [&](const Node& handle) {
      return IsTableHandle(handle) && tables.with_contents.contains(IdOf(handle));
    });
  }
  const auto fills_any = [&](const Node& op) {
    const std::set<TableId> written = TablesWritten(op);
    return std::erase_if(tables.unfilled, [&](const TableId& id) { return written.contains(id); });
  };
  for (const Node* op : kept) fills_any(*op);
  for (const Operation& initializer : SessionAccess::RootStateOf(session).initializers()) {
    const Node* const op = GraphAccess::NodeOf(initializer);
    if (!tables.unfilled.empty() && fills_any(*op) > 0) kept.push_back(op);
  }
  for (const TableId& table : tables.unfilled) {
    if (tables.self_filled.contains(table)) continue;
    return FailedPrecondition("table '", table.second, "' has not been filled; run the op that ",
                              "fills it, or give that as ExportOptions::initializer");
  }
  return kept;
}

Status Save(const Session& session, const std::map<std::string, Signature>& signatures,
            const std::string& folder, const ExportOptions& options) {
  if (signatures.empty()) return InvalidArgument("a model needs a signature");
  Extractor extractor(session);
  ModelToSave model;
  Tables tables;
  for (const auto& [key, signature] : signatures) {
    const StatusOr<NamedFunction> function = extractor.Extract(signature);
    RUNNEL_RETURN_IF_ERROR(function.status().WithContext(absl::StrCat("signature '", key, "'")));
    const FunctionBody& body = (model.signatures[key] = *function).body;
    RUNNEL_RETURN_IF_ERROR(extractor.AddVariables(body, model.variables));
    RUNNEL_RETURN_IF_ERROR(tables.AddThoseOf(session, body));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<const Node*> targets,
                          InitializersToKeep(session, options.initializer, tables));
  if (!targets.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody initializer,
                            ExtractRun({SessionAccess::GraphOf(session), {}, {}, targets}));
    RUNNEL_ASSIGN_OR_RETURN(initializer, ExposeIntermediates(initializer));
    RUNNEL_RETURN_IF_ERROR(
        extractor.AddVariables(model.initializer.emplace(initializer), model.variables));
    RUNNEL_RETURN_IF_ERROR(tables.AddThoseOf(session, initializer));
  }
  model.tables = std::move(tables.contents);
  return WriteSavedModel(folder, model);
}

Status SaveFrozen(const Session& session, const Signature& signature, const std::string& path) {
  Extractor extractor(session);
  RUNNEL_ASSIGN_OR_RETURN(NamedFunction function, extractor.Extract(signature));
  Tables tables;
  RUNNEL_RETURN_IF_ERROR(tables.AddThoseOf(session, function.body));
  for (const SavedTable& table : tables.contents) {
    if (!IsMutableTable(*table.handle) && tables.self_filled.contains(IdOf(*table.handle)))
      continue;
    return InvalidArgument("a frozen graph has no place for the contents of table '",
                           ResourceName(*table.handle), "'; export a SavedModel");
  }
  std::vector<SavedVariable> variables;
  RUNNEL_RETURN_IF_ERROR(extractor.AddVariables(function.body, variables));
  std::map<const Node*, Tensor> values;
  for (const SavedVariable& variable : variables) values[variable.handle] = variable.value;
  RUNNEL_ASSIGN_OR_RETURN(function.body, Freeze(function.body, values));
  return WriteGraphDef(path, function);
}

}  // namespace

StatusOr<ModelToSave> internal::ModelOf(const Session& session, const Signature& signature) {
  return CatchExceptions([&]() -> StatusOr<ModelToSave> {
    Extractor extractor(session);
    ModelToSave model;
    NamedFunction& function = model.signatures[kDefaultSignature];
    RUNNEL_ASSIGN_OR_RETURN(function, extractor.Extract(signature));
    RUNNEL_RETURN_IF_ERROR(extractor.AddVariables(function.body, model.variables));
    return model;
  });
}

Status ExportSavedModel(const Session& session, const std::map<std::string, Signature>& signatures,
                        const std::string& folder, const ExportOptions& options) {
  return CatchExceptions([&] { return Save(session, signatures, folder, options); });
}

Status ExportFrozenGraph(const Session& session, const Signature& signature,
                         const std::string& path) {
  return CatchExceptions([&] { return SaveFrozen(session, signature, path); });
}

}  // namespace runnel
