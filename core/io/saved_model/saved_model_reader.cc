#include "runnel/core/io/saved_model/saved_model_reader.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/saved_model/custom_gradients.h"
#include "runnel/core/io/saved_model/cut.h"
#include "runnel/core/io/saved_model/model_folder.h"
#include "runnel/core/io/saved_model/needed_state.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/proto/saved_model.pb.h"

namespace runnel {
namespace {

constexpr std::string_view kInitSignature = "__saved_model_init_op";
constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
constexpr int64_t kMaxDefaultBytes = 1 << 26;
constexpr std::array<std::string_view, 2> kFileNames = {"saved_model.pb", "saved_model.pbtxt"};

// Empty if there is none.
std::string GraphFile(const std::string& path) {
  if (std::ranges::count(kFileNames, BaseName(path)) > 0) return path;
  for (const std::string_view name : kFileNames) {
    if (IsFolder(path) && PathExists(JoinPath(path, name))) return JoinPath(path, name);
  }
  return "";
}

template <typename Tags>
std::set<std::string> SetOf(const Tags& tags) {
  return {tags.begin(), tags.end()};
}

StatusOr<proto::MetaGraphDef*> ChooseGraph(proto::SavedModel& model,
                                           const std::vector<std::string>& tags) {
  if (model.meta_graphs().empty())
    return DataLoss("it holds no graph: it is truncated, or is not a SavedModel");
  if (tags.empty() && model.meta_graphs_size() == 1) return model.mutable_meta_graphs(0);
  const std::set<std::string> wanted = tags.empty() ? std::set<std::string>{"serve"} : SetOf(tags);
  std::vector<std::string> others;
  for (proto::MetaGraphDef& graph : *model.mutable_meta_graphs()) {
    if (SetOf(graph.meta_info_def().tags()) == wanted) return &graph;
    others.push_back(absl::StrJoin(graph.meta_info_def().tags(), ","));
  }
  return NotFound("no graph has the tags ", absl::StrJoin(wanted, ","),
                  "; there are: ", absl::StrJoin(others, "; "));
}

Status AddEntry(const std::string& key, const proto::TensorInfo& info,
                std::map<std::string, SignatureEntry>& entries) {
  const DType dtype = DTypeFromProto(info.dtype());
  if (info.has_coo_sparse()) {
    entries[key + "/indices"] = {info.coo_sparse().indices_tensor_name(), DType::kInt64};
    entries[key + "/values"] = {info.coo_sparse().values_tensor_name(), dtype};
    entries[key + "/dense_shape"] = {info.coo_sparse().dense_shape_tensor_name(), DType::kInt64};
  } else if (info.has_composite_tensor()) {
    int part = 0;
    for (const proto::TensorInfo& component : info.composite_tensor().components()) {
      RUNNEL_RETURN_IF_ERROR(AddEntry(absl::StrCat(key, "/", part++), component, entries));
    }
  } else {
    RUNNEL_ASSIGN_OR_RETURN(const Shape shape, info.has_tensor_shape()
                                                   ? ShapeFromProto(info.tensor_shape())
                                                   : Shape::UnknownRank());
    entries[key] = {info.name(), dtype, shape};
  }
  return OkStatus();
}

StatusOr<StoredSignature> ReadSignature(const proto::SignatureDef& message, int64_t& spare_bytes) {
  StoredSignature signature;
  for (const auto& entry : message.inputs())
    RUNNEL_RETURN_IF_ERROR(AddEntry(entry.key(), entry.value(), signature.inputs));
  for (const auto& entry : message.outputs())
    RUNNEL_RETURN_IF_ERROR(AddEntry(entry.key(), entry.value(), signature.outputs));
  for (const auto& entry : message.defaults()) {
    if (!signature.inputs.contains(entry.key())) continue;
    RUNNEL_ASSIGN_OR_RETURN(signature.inputs[entry.key()].default_value,
                            TensorFromProto(entry.value(), spare_bytes));
  }
  return signature;
}

Status ReadSignatures(const proto::MetaGraphDef& graph, const std::vector<std::string>& wanted,
                      StoredModel& model) {
  std::set<std::string> keys;
  int64_t spare_bytes = kMaxDefaultBytes;
  for (const auto& entry : graph.signature_def()) {
    if (entry.key() == kInitSignature && entry.value().outputs_size() > 0)
      model.init_op = entry.value().outputs(0).value().name();
    if (entry.key().starts_with("__saved_model_")) continue;
    keys.insert(entry.key());
    if (!wanted.empty() && std::ranges::count(wanted, entry.key()) == 0) continue;
    RUNNEL_ASSIGN_OR_RETURN(model.signatures[entry.key()],
                            ReadSignature(entry.value(), spare_bytes));
  }
  for (const std::string& key : wanted) {
    if (!keys.contains(key))
      return NotFound("it has no signature '", key,
                      "'; its signatures are: ", keys.empty() ? "none" : absl::StrJoin(keys, ", "));
  }
  return OkStatus();
}

// TensorFlow 1 keeps the init op and the assets in collections.
StatusOr<std::vector<proto::AssetFileDef>> ReadCollections(const proto::MetaGraphDef& graph,
                                                           StoredModel& model) {
  std::vector<proto::AssetFileDef> assets(graph.asset_file_def().begin(),
                                          graph.asset_file_def().end());
  for (const auto& entry : graph.collection_def()) {
    const auto& nodes = entry.value().node_list().value();
    const bool is_main = entry.key() == "saved_model_main_op";
    if (!nodes.empty() && (is_main || (entry.key() == "legacy_init_op" && model.init_op.empty())))
      model.init_op = nodes[0];
    if (entry.key() != "saved_model_assets") continue;
    for (const auto& asset : entry.value().any_list().value())
      RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(asset.value(), assets.emplace_back()));
  }
  return assets;
}

void FindObjects(const proto::MetaGraphDef& graph, StoredModel& model) {
  std::map<std::string_view, const proto::SavedObjectGraph::ConcreteFunction*> functions;
  for (const auto& entry : graph.object_graph_def().concrete_functions())
    functions[entry.key()] = &entry.value();
  const std::vector<SourceNode>& nodes = model.module.main.nodes;
  for (const SourceNode& node : nodes) {
    const auto called = node.functions.find("f");
    if (called == node.functions.end() || !functions.contains(called->second.at(0))) continue;
    const auto& bound = functions[called->second[0]]->bound_inputs();
    const int64_t first = std::ssize(node.inputs) - bound.size();
    for (int i = 0; first >= 0 && i < bound.size(); ++i)
      model.objects[nodes[node.inputs[first + i].node].name] = bound[i];
  }
}

void FindVariableNames(const proto::MetaGraphDef& graph, StoredModel& model) {
  const auto& objects = graph.object_graph_def().nodes();
  std::map<std::string, std::vector<std::string>> nodes;
  for (const auto& [node, object] : model.objects) {
    if (object >= 0 && object < objects.size())
      nodes[objects[object].variable().name()].push_back(node);
  }
  for (const auto& [name, named] : nodes) {
    if (!name.empty() && named.size() == 1 && (name == named[0] || !model.objects.contains(name)))
      model.variable_names[named[0]] = name;
  }
}

Status FindFrozen(const proto::MetaGraphDef& graph, StoredModel& model) {
  const auto& objects = graph.object_graph_def().nodes();
  for (const auto& [node, object] : model.objects) {
    if (object < 0 || object >= objects.size() || !objects[object].has_variable()) continue;
    if (!objects[object].variable().trainable()) model.frozen.insert(node);
  }
  for (const auto& entry : graph.collection_def()) {
    if (entry.key() != "variables") continue;
    for (const std::string& bytes : entry.value().bytes_list().value()) {
      proto::VariableDef variable;
      RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(bytes, variable));
      if (!variable.trainable())
        model.frozen.emplace(SplitValueName(variable.variable_name()).first);
    }
  }
  return OkStatus();
}

bool IsCut(const ModelChoice& choice) { return !choice.inputs.empty() || !choice.outputs.empty(); }

Status KeepSignatureToCut(const ModelChoice& choice, StoredModel& model) {
  const std::string serving = "serving_default";
  if (choice.signatures.empty() && model.signatures.contains(serving))
    std::erase_if(model.signatures, [&](const auto& each) { return each.first != serving; });
  if (model.signatures.size() == 1) return OkStatus();
  return InvalidArgument("only one signature can be cut; name it in `signatures`");
}

// Fills the model's module. For a cut, it also replaces the signature.
Status ReadNeeded(const proto::MetaGraphDef& graph, Selection selection, const ModelChoice& choice,
                  StoredModel& model) {
  std::vector<std::string> wanted = selection.wanted;
  wanted.insert(wanted.end(), selection.fed.begin(), selection.fed.end());
  for (const std::string& op : {model.restore_op, model.init_op}) {
    if (!op.empty()) selection.wanted.push_back(op);
  }
  RUNNEL_ASSIGN_OR_RETURN(model.module, ReadGraph(graph.graph_def(), selection));
  FindObjects(graph, model);
  FindVariableNames(graph, model);
  if (IsCut(choice)) {
    std::vector<std::string> kept = wanted = choice.targets;
    kept.insert(kept.end(), {model.restore_op, model.init_op});
    StoredSignature& signature = model.signatures.begin()->second;
    RUNNEL_ASSIGN_OR_RETURN(
        signature, CutSignature(model.module, signature, choice, kept, model.variable_names));
    for (const auto* entries : {&signature.inputs, &signature.outputs}) {
      for (const auto& [key, entry] : *entries) wanted.push_back(entry.name);
    }
  }
  if (!wanted.empty()) KeepNeededState(model.module, wanted, model.restore_op, model.init_op);
  return OkStatus();
}

// A gradient that Runnel could not compute must not keep the model from running.
Status ReadModule(proto::MetaGraphDef& graph, Selection selection, const ModelChoice& choice,
                  StoredModel& model) {
  const bool has_gradients = AttachCustomGradients(graph);
  const std::map<std::string, StoredSignature> whole = model.signatures;
  Status read = ReadNeeded(graph, selection, choice, model);
  if (!has_gradients || (read.ok() && model.module.Unsupported().empty())) return read;
  selection.gradients_obstacle =
      read.ok() ? "its gradients need what Runnel does not support: " +
                      absl::StrJoin(model.module.Unsupported(), ", ")
                : absl::StrCat("its gradients cannot be read: ", read.message());
  model.signatures = whole;
  return ReadNeeded(graph, selection, choice, model);
}

Status ReadModel(proto::MetaGraphDef& graph, const ModelChoice& choice, StoredModel& model) {
  const std::string folder = FolderOf(model.path);
  model.tags.assign(graph.meta_info_def().tags().begin(), graph.meta_info_def().tags().end());
  model.checkpoint = JoinPath(folder, "variables/variables");
  RUNNEL_RETURN_IF_ERROR(ReadSignatures(graph, choice.signatures, model));
  if (IsCut(choice)) RUNNEL_RETURN_IF_ERROR(KeepSignatureToCut(choice, model));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<proto::AssetFileDef> assets,
                          ReadCollections(graph, model));

  Selection selection = {.wanted = choice.targets};
  const auto replace = [&](const std::string& value, const std::string& path) {
    selection.replaced[std::string(SplitValueName(value).first)] = Tensor::Scalar(path);
  };
  for (const proto::AssetFileDef& asset : assets) {
    replace(asset.tensor_info().name(), JoinPath(JoinPath(folder, "assets"), asset.filename()));
    model.assets.push_back(asset.filename());
  }
  // Without variables, TensorFlow 1 writes no checkpoint.
  if (graph.has_saver_def() && (BundleExists(model.checkpoint) || graph.has_object_graph_def())) {
    model.restore_op = graph.saver_def().restore_op_name();
    replace(graph.saver_def().filename_tensor_name(), model.checkpoint);
  }
  for (const auto& [key, signature] : model.signatures) {
    for (const auto& [name, output] : signature.outputs) selection.wanted.push_back(output.name);
    // What one signature feeds, another may compute.
    auto& names = model.signatures.size() == 1 ? selection.fed : selection.wanted;
    for (const auto& [name, input] : signature.inputs) names.push_back(input.name);
  }
  RUNNEL_RETURN_IF_ERROR(ReadModule(graph, selection, choice, model));
  return FindFrozen(graph, model);
}

}  // namespace

bool IsSavedModel(const std::string& path) { return !GraphFile(path).empty(); }

StatusOr<StoredModel> ReadSavedModel(const std::string& path, const ModelChoice& choice) {
  StoredModel model;
  model.lock = LockModelForReading(IsFolder(path) ? path : FolderOf(path));
  model.path = GraphFile(path);
  if (model.path.empty()) {
    const char* const reason =
        PathExists(path) ? " is not a SavedModel: it has no saved_model.pb" : " does not exist";
    return NameFormatOfFile(NotFound(path, reason), path, "a SavedModel");
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(model.path, kMaxMessageBytes));
  const Status read = [&]() -> Status {
    proto::SavedModel message;
    RUNNEL_RETURN_IF_ERROR(model.path.ends_with("txt") ? ParseTextMessage(bytes, message)
                                                       : ParseBinaryMessage(bytes, message));
    RUNNEL_ASSIGN_OR_RETURN(proto::MetaGraphDef* const graph, ChooseGraph(message, choice.tags));
    return ReadModel(*graph, choice, model);
  }();
  RUNNEL_RETURN_IF_ERROR(
      NameFormatOfFile(read.WithContext(model.path), model.path, "a SavedModel"));
  return model;
}

StatusOr<std::map<int, Tensor>> ReadObjectValues(const std::string& checkpoint,
                                                 const std::vector<int>& objects) {
  std::map<int, Tensor> values;
  RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(checkpoint));
  if (!reader.entries().contains(std::string(kObjectGraphKey))) return values;
  RUNNEL_ASSIGN_OR_RETURN(const Tensor stored, reader.Read(std::string(kObjectGraphKey)));
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, stored.scalar<std::string>());
  proto::TrackableObjectGraph graph;
  RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(bytes, graph)
                             .WithContext(absl::StrCat(kObjectGraphKey, " in ", checkpoint)));
  for (const int object : objects) {
    if (object < 0 || object >= graph.nodes_size()) continue;
    for (const proto::TrackableObjectGraph::Attribute& attribute :
         graph.nodes(object).attributes()) {
      if (attribute.name() != "VARIABLE_VALUE") continue;
      RUNNEL_ASSIGN_OR_RETURN(values[object], reader.Read(attribute.checkpoint_key()));
    }
  }
  return values;
}

}  // namespace runnel
