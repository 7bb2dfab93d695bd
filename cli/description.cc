#include "cli/description.h"

#include "runnel/cc/models/import_into.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/checkpoint/checkpoint_folder.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/graph_def/importer.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel::cli {
namespace {

// The path less what a checkpoint's files add to its prefix.
std::string WithoutSuffix(const std::string& path) {
  if (BundleExists(path)) return path;
  const size_t dot = path.rfind('.');
  const std::string_view suffix = std::string_view(path).substr(std::min(dot, path.size()));
  return suffix == ".index" || suffix == ".meta" || suffix.starts_with(".data-")
             ? path.substr(0, dot)
             : path;
}

Status AddVariables(const std::string& prefix, Description& description) {
  RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(prefix));
  for (const auto& [name, entry] : reader.entries()) {
    description.variables[name] = {name, entry.dtype, entry.shape};
    if (IsValid(entry.dtype)) {
      RUNNEL_RETURN_IF_ERROR(reader.Read(name).status());
    } else {
      description.unsupported.insert(absl::StrCat("the type of the entry '", name, "'"));
    }
  }
  return OkStatus();
}

// Gives the imported nodes, or none if anything is unsupported.
StatusOr<ImportedNodes> AddOps(SourceModule source, Graph& graph, Description& description) {
  const auto count = [&](const SourceFunction& function) {
    for (const SourceNode& node : function.nodes) {
      if (node.op != kRemovedOp && node.op != kArgumentOp) ++description.op_counts[node.op];
    }
  };
  count(source.main);
  for (const auto& [name, function] : source.library) count(function);
  const std::set<std::string> unsupported = source.Unsupported();
  description.unsupported.insert(unsupported.begin(), unsupported.end());
  if (!unsupported.empty()) return ImportedNodes();
  StatusOr<ImportedNodes> nodes =
      ImportModule(std::move(source), graph, [](const std::string& name) { return name; });
  if (nodes.ok()) return nodes;
  return nodes.status().WithContext(description.path);
}

StatusOr<Description> DescribeSavedModel(const std::string& path,
                                         const std::vector<std::string>& tags) {
  RUNNEL_ASSIGN_OR_RETURN(StoredModel model, ReadSavedModel(path, {.tags = tags}));
  Description description = {
      .kind = "SavedModel", .path = model.path, .tags = model.tags, .signatures = model.signatures};
  Graph graph;
  RUNNEL_RETURN_IF_ERROR(AddOps(std::move(model.module), graph, description).status());
  if (!model.restore_op.empty())
    RUNNEL_RETURN_IF_ERROR(AddVariables(model.checkpoint, description));
  return description;
}

StoredSignature SignatureOf(const SourceFunction& function) {
  const internal::GraphEnds ends = internal::EndsOf(function);
  StoredSignature signature;
  for (const SourceNode* node : ends.placeholders) {
    signature.inputs[node->name] = {
        node->name, node->attrs.Find("dtype") ? node->attrs.Get<DType>("dtype") : DType::kInvalid};
  }
  for (const SourceNode* node : ends.sinks) signature.outputs[node->name] = {node->name};
  return signature;
}

StatusOr<Description> DescribeGraph(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxMessageBytes));
  StatusOr<SourceModule> source = ParseGraph(bytes, {});
  RUNNEL_RETURN_IF_ERROR(source.status().WithContext(path));
  Description description = {.kind = "GraphDef", .path = path};
  StoredSignature& ends = description.signatures[""] = SignatureOf(source->main);
  Graph graph;
  RUNNEL_ASSIGN_OR_RETURN(const ImportedNodes nodes,
                          AddOps(std::move(*source), graph, description));
  for (auto* entries : {&ends.inputs, &ends.outputs}) {
    for (auto& [name, entry] : *entries) {
      if (const StatusOr<Endpoint> value = FindValue(nodes, name); value.ok())
        entry = {name, value->info().dtype, value->info().shape};
    }
  }
  return description;
}

}  // namespace

StatusOr<std::string> CheckpointPrefix(const std::string& path) {
  if (IsSavedModel(path))
    return JoinPath(IsFolder(path) ? path : FolderOf(path), "variables/variables");
  if (BundleExists(WithoutSuffix(path))) return WithoutSuffix(path);
  if (!PathExists(path))
    return NotFound(path, " does not exist, and is not the prefix of a checkpoint");
  if (BaseName(path) == "checkpoint" && !IsFolder(path))
    return FindLatestCheckpoint(FolderOf(path));
  if (!IsFolder(path))
    return NameFormatOfFile(InvalidArgument(path, " is not a checkpoint"), path, "a checkpoint");
  if (PathExists(JoinPath(path, "checkpoint"))) return FindLatestCheckpoint(path);
  return NotFound(path,
                  " has no saved_model.pb, and no state file named 'checkpoint'; give a checkpoint "
                  "in it by its prefix");
}

StatusOr<Description> Describe(const std::string& path, const std::vector<std::string>& tags) {
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  if (IsSavedModel(path)) return DescribeSavedModel(path, tags);
  if (onnx::IsOnnxFile(path)) return DescribeOnnx(path);
  const StatusOr<std::string> prefix = CheckpointPrefix(path);
  if (prefix.status().code() == StatusCode::kInvalidArgument) {
    StatusOr<Description> graph = DescribeGraph(path);
    if (graph.ok()) return graph;
    return NameFormatOfFile(graph.status(), path, "a model, a checkpoint or an event file");
  }
  RUNNEL_RETURN_IF_ERROR(prefix.status());
  Description description = {.kind = "checkpoint", .path = *prefix};
  RUNNEL_RETURN_IF_ERROR(AddVariables(*prefix, description));
  return description;
}

}  // namespace runnel::cli
