// Loads a SavedModel: its graph, its variables' values and its tables.

#include <random>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/models/import_into.h"
#include "runnel/cc/models/loaded_model.h"
#include "runnel/cc/models/restored_variables.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/saved_model/model_folder.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel {

namespace {

StatusOr<std::map<std::string, Output>> Resolve(
    const internal::Imported& imported, const std::map<std::string, SignatureEntry>& entries) {
  std::map<std::string, Output> values;
  for (const auto& [key, entry] : entries) {
    RUNNEL_ASSIGN_OR_RETURN(values[key], imported.Value(entry.name));
  }
  return values;
}

StatusOr<SessionOptions> WithOwnFiles(SessionOptions options, const StoredModel& stored) {
  std::vector<std::string>& readable = options.readable_folders;
  const std::vector<std::string> linked = LinkedFilesOf(stored.path, stored.assets);
  readable.insert(readable.end(), linked.begin(), linked.end());
  readable.push_back(FolderOf(stored.path));
  for (const std::string& file : BundleFiles(stored.checkpoint))
    RUNNEL_RETURN_IF_ERROR(CheckReadable(file, readable));
  return options;
}

// A checkpoint may hold much else: an optimizer's state, or Keras 3's second copy of every weight.
StatusOr<std::set<std::string>> NeededVariables(const internal::Imported& imported,
                                                const std::map<std::string, Signature>& signatures,
                                                const std::string& init_op) {
  std::set<std::string> names;
  for (const auto& [key, signature] : signatures) {
    RUNNEL_ASSIGN_OR_RETURN(const FunctionBody function,
                            internal::ExtractSignature(imported.graph(), signature));
    names.merge(internal::VariablesOf(function));
  }
  if (init_op.empty()) return names;
  RUNNEL_ASSIGN_OR_RETURN(const Operation init, imported.Target(init_op));
  RUNNEL_ASSIGN_OR_RETURN(
      const FunctionBody function,
      ExtractRun({imported.graph(), {}, {}, {internal::GraphAccess::NodeOf(init)}}));
  names.merge(internal::VariablesOf(function));
  return names;
}

StatusOr<internal::LoadedModel> Build(StoredModel stored, const LoadOptions& options) {
  // As in TensorFlow, a model that samples with no seed draws other numbers each time it is loaded.
  const Scope scope = Scope::NewRootScope({.seed = std::random_device()()});
  RUNNEL_ASSIGN_OR_RETURN(const internal::Imported imported,
                          internal::Imported::Into(scope, std::move(stored.module)));
  RUNNEL_ASSIGN_OR_RETURN(const SessionOptions session_options,
                          WithOwnFiles(options.session, stored));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, session_options));
  internal::LoadedModel model = {session};
  for (const auto& [key, signature] : stored.signatures) {
    RUNNEL_ASSIGN_OR_RETURN(model.signatures[key].inputs, Resolve(imported, signature.inputs));
    RUNNEL_ASSIGN_OR_RETURN(model.signatures[key].outputs, Resolve(imported, signature.outputs));
    for (const auto& [name, input] : signature.inputs) {
      if (input.default_value.has_value()) model.default_inputs[{key, name}] = input.default_value;
    }
  }
  const auto run = [&](const std::string& name, std::string_view purpose) -> Status {
    if (name.empty()) return OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const Operation op, imported.Target(name));
    return internal::SessionAccess::RunInitOp(session, op, internal::Preserve::kNothing)
        .WithContext(purpose);
  };
  internal::RestoredVariables variables(session, imported.graph());
  const std::string restoring = absl::StrCat("restoring from ", stored.checkpoint);
  const bool is_private = options.session.target.empty() && options.targets.empty();
  StatusOr<bool> is_filled = false;
  if (is_private && !stored.objects.empty() && !stored.restore_op.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(const std::set<std::string> needed,
                            NeededVariables(imported, model.signatures, stored.init_op));
    is_filled = variables.FillOnly(needed, stored.checkpoint, stored.objects);
    RUNNEL_RETURN_IF_ERROR(is_filled.status().WithContext(restoring));
  }
  if (!*is_filled) {
    RUNNEL_RETURN_IF_ERROR(run(stored.restore_op, restoring));
    RUNNEL_RETURN_IF_ERROR(variables.FillFromObjects(stored.checkpoint, stored.objects));
  }
  RUNNEL_RETURN_IF_ERROR(run(stored.init_op, "running its init op"));
  for (const auto& [key, signature] : model.signatures) {
    RUNNEL_RETURN_IF_ERROR(variables.CheckReady(signature, stored.checkpoint)
                               .WithContext(absl::StrCat("signature '", key, "'")));
  }
  if (is_private) RUNNEL_RETURN_IF_ERROR(variables.ReleaseUnused());
  RUNNEL_RETURN_IF_ERROR(
      model.AddFunctions(options.session, {stored.frozen, stored.variable_names}));
  return model;
}

}  // namespace

StatusOr<internal::LoadedModel> internal::LoadSavedModel(const std::string& folder,
                                                         const LoadOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(StoredModel stored,
                          ReadSavedModel(folder, {.tags = options.tags,
                                                  .signatures = options.signatures,
                                                  .targets = options.targets,
                                                  .inputs = options.inputs,
                                                  .outputs = options.outputs}));
  const std::string path = stored.path;
  if (stored.signatures.empty() && options.targets.empty())
    return InvalidArgument(path, " has no signatures; save the model with at least one");
  StatusOr<LoadedModel> model = Build(std::move(stored), options);
  if (model.ok()) return model;
  return model.status().WithContext(path);
}

}  // namespace runnel
