// Loads a SavedModel for C, where a program does not say beforehand which parts it will run.

#include <algorithm>

#include "runnel/c/session.h"
#include "runnel/c/status.h"
#include "runnel/cc/models/model.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"
#include "runnel/core/proto/saved_model.pb.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

namespace runnel::c {
namespace {

// With the fields that Runnel's schema leaves out, unless the file is text.
StatusOr<proto::MetaGraphDef> ReadMetaGraph(const StoredModel& stored) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(stored.path, kMaxMessageBytes));
  proto::SavedModel model;
  RUNNEL_RETURN_IF_ERROR(stored.path.ends_with("txt") ? ParseTextMessage(bytes, model)
                                                      : ParseBinaryMessage(bytes, model));
  for (proto::MetaGraphDef& graph : *model.mutable_meta_graphs()) {
    if (std::ranges::equal(graph.meta_info_def().tags(), stored.tags)) return std::move(graph);
  }
  return Aborted(stored.path, " changed while it was read");
}

std::vector<std::string> SupportedSignatures(const StoredModel& stored,
                                             const proto::GraphDef& graph) {
  // Each takes a reading of the graph.
  constexpr size_t kMostTried = 100;
  std::vector<std::string> keys;
  if (stored.signatures.size() > kMostTried) return keys;
  for (const auto& [key, signature] : stored.signatures) {
    Selection selection;
    for (const auto& [name, input] : signature.inputs) selection.fed.push_back(input.name);
    for (const auto& [name, output] : signature.outputs) selection.wanted.push_back(output.name);
    const StatusOr<SourceModule> module = ReadGraph(graph, selection);
    if (module.ok() && module->Unsupported().empty()) keys.push_back(key);
  }
  return keys;
}

// A session with as much of the model's state as Runnel can load.
StatusOr<Session> Restore(const StoredModel& stored, const proto::MetaGraphDef& graph,
                          const SessionOptions& session_options) {
  LoadOptions options = {.tags = stored.tags, .session = session_options};
  const auto load = [&]() -> StatusOr<Session> {
    RUNNEL_ASSIGN_OR_RETURN(const auto model, models::Model::Load(stored.path, options));
    return model.session();
  };
  // Programs run any node of TensorFlow 1's graphs. As targets, these two keep all the state.
  if (!graph.has_object_graph_def() || stored.signatures.empty()) {
    for (const std::string& op : {stored.restore_op, stored.init_op}) {
      if (!op.empty()) options.targets.push_back(op);
    }
    if (options.targets.empty()) return NewEmptySession(session_options);
    StatusOr<Session> whole = load();
    if (whole.status().code() != StatusCode::kUnimplemented || stored.signatures.empty())
      return whole;
    options.targets.clear();
  }
  if (!stored.module.Unsupported().empty())
    options.signatures = SupportedSignatures(stored, graph.graph_def());
  return load();
}

StatusOr<TF_Session*> Load(const TF_SessionOptions* options, const std::string& folder,
                           const std::vector<std::string>& tags, TF_Graph& graph,
                           TF_Buffer* meta_graph_def) {
  if (size_t first = 0; TF_GraphNextOperation(&graph, &first) != nullptr)
    return InvalidArgument("the graph to load a SavedModel into must be empty");
  RUNNEL_ASSIGN_OR_RETURN(const SessionOptions session_options, SessionOptionsOf(options));
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  RUNNEL_ASSIGN_OR_RETURN(const StoredModel stored, ReadSavedModel(folder, {.tags = tags}));
  RUNNEL_ASSIGN_OR_RETURN(proto::MetaGraphDef meta_graph, ReadMetaGraph(stored));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Restore(stored, meta_graph, session_options));
  if (meta_graph_def != nullptr) RUNNEL_RETURN_IF_ERROR(Serialize(meta_graph, meta_graph_def));
  RUNNEL_RETURN_IF_ERROR(graph.state->Import(std::move(*meta_graph.mutable_graph_def()))
                             .status()
                             .WithContext(stored.path));
  return new TF_Session(graph, session, options);
}

}  // namespace
}  // namespace runnel::c

TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options,
                                         const TF_Buffer* /*run_options*/, const char* folder,
                                         const char* const* tags, int num_tags, TF_Graph* graph,
                                         TF_Buffer* meta_graph_def, TF_Status* status) {
  namespace c = runnel::c;
  return c::ReportOr<TF_Session*>(nullptr, status, [&]() -> runnel::StatusOr<TF_Session*> {
    if (folder == nullptr || graph == nullptr)
      return runnel::InvalidArgument("the folder or the graph is null");
    const std::span given = c::SpanOf(tags, num_tags);
    return c::Load(options, folder, {given.begin(), given.end()}, *graph, meta_graph_def);
  });
}
