#include "runnel/cc/models/graph_def.h"

#include "runnel/cc/models/import_into.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel {
namespace {

StatusOr<ImportedGraph> Import(const Scope& scope, std::string_view bytes,
                               const ImportOptions& options) {
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  Selection selection = {.wanted = options.outputs, .fed = options.inputs};
  selection.wanted.insert(selection.wanted.end(), options.targets.begin(), options.targets.end());
  RUNNEL_ASSIGN_OR_RETURN(SourceModule source, ParseGraph(bytes, selection));
  RUNNEL_ASSIGN_OR_RETURN(const internal::Imported imported,
                          internal::Imported::Into(scope, std::move(source)));
  ImportedGraph graph;
  for (const std::string& name : options.inputs) {
    RUNNEL_ASSIGN_OR_RETURN(graph.inputs.emplace_back(), imported.Value(name));
  }
  for (const std::string& name : options.outputs) {
    RUNNEL_ASSIGN_OR_RETURN(graph.outputs.emplace_back(), imported.Value(name));
  }
  for (const std::string& name : options.targets) {
    RUNNEL_ASSIGN_OR_RETURN(graph.targets.emplace_back(), imported.Target(name));
  }
  return graph;
}

}  // namespace

StatusOr<ImportedGraph> ImportGraphDef(const Scope& scope, std::string_view bytes,
                                       const ImportOptions& options) {
  return CatchExceptions([&] { return Import(scope, bytes, options); });
}

StatusOr<ImportedGraph> LoadGraphDef(const Scope& scope, const std::string& path,
                                     const ImportOptions& options) {
  const StatusOr<std::string> bytes = ReadFile(path, kMaxMessageBytes);
  if (!bytes.ok()) return NameFormatOfFile(bytes.status(), path, "a GraphDef");
  StatusOr<ImportedGraph> graph = ImportGraphDef(scope, *bytes, options);
  if (graph.ok()) return graph;
  return NameFormatOfFile(graph.status().WithContext(path), path, "a GraphDef");
}

}  // namespace runnel
