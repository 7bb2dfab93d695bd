// Loads a GraphDef as a model with one signature.

#include "runnel/cc/models/import_into.h"
#include "runnel/cc/models/loaded_model.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/messages.h"

namespace runnel::internal {
namespace {

StatusOr<LoadedModel> Build(std::string_view bytes, LoadOptions options) {
  Selection selection = {.wanted = options.outputs, .fed = options.inputs};
  selection.wanted.insert(selection.wanted.end(), options.targets.begin(), options.targets.end());
  RUNNEL_ASSIGN_OR_RETURN(SourceModule source, ParseGraph(bytes, selection));
  const GraphEnds ends = EndsOf(source.main);
  if (selection.fed.empty()) {
    for (const SourceNode* node : ends.placeholders) options.inputs.push_back(node->name);
  }
  std::vector<std::string> sinks;
  if (selection.wanted.empty()) {
    for (const SourceNode* node : ends.sinks) sinks.push_back(node->name);
  }
  const Scope scope = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const Imported imported, Imported::Into(scope, std::move(source)));
  Signature signature;
  for (const std::string& name : options.inputs) {
    RUNNEL_ASSIGN_OR_RETURN(signature.inputs[name], imported.Value(name));
  }
  for (const std::string& name : options.outputs) {
    RUNNEL_ASSIGN_OR_RETURN(signature.outputs[name], imported.Value(name));
  }
  for (const std::string& name : sinks) {
    // A NoOp has no value.
    if (const StatusOr<Output> value = imported.Value(name); value.ok())
      signature.outputs[name] = *value;
  }
  for (const std::string& name : options.targets)
    RUNNEL_RETURN_IF_ERROR(imported.Target(name).status());
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, options.session));
  LoadedModel model = {session, {{kDefaultSignature, signature}}};
  RUNNEL_RETURN_IF_ERROR(model.AddFunctions(options.session));
  return model;
}

}  // namespace

StatusOr<LoadedModel> LoadGraphModel(const std::string& path, const LoadOptions& options) {
  constexpr std::string_view kWanted = "an ONNX model, a SavedModel or a GraphDef";
  const StatusOr<std::string> bytes = ReadFile(path, kMaxMessageBytes);
  if (!bytes.ok()) return NameFormatOfFile(bytes.status(), path, kWanted);
  LoadOptions with_own_files = options;
  with_own_files.session.readable_folders.push_back(FolderOf(path));
  StatusOr<LoadedModel> model = Build(*bytes, std::move(with_own_files));
  if (model.ok()) return model;
  return NameFormatOfFile(model.status().WithContext(path), path, kWanted);
}

}  // namespace runnel::internal
