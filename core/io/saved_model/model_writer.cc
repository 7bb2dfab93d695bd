#include "runnel/core/io/saved_model/model_writer.h"

#include <google/protobuf/text_format.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/graph_def/graph_writer.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/saved_model/model_folder.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/proto/saved_model.pb.h"

namespace runnel {
namespace {

using Strings = std::vector<std::string>;

StatusOr<std::string> Serialize(const google::protobuf::Message& message) {
  if (message.ByteSizeLong() <= kMaxMessageBytes) return message.SerializeAsString();
  return ResourceExhausted("the graph is past the format's limit of 2 GiB");
}

void Describe(proto::SignatureDef::Entry& entry, const std::string& key, const std::string& name,
              Endpoint value) {
  entry.set_key(key);
  entry.mutable_value()->set_name(name);
  entry.mutable_value()->set_dtype(static_cast<proto::DataType>(value.info().dtype));
  ShapeToProto(value.info().shape, *entry.mutable_value()->mutable_tensor_shape());
}

class MetaGraphWriter {
 public:
  explicit MetaGraphWriter(proto::MetaGraphDef& message)
      : message_(message), graph_(*message.mutable_graph_def()) {
    message.mutable_meta_info_def()->add_tags("serve");
  }

  Status AddSignature(const std::string& key, const NamedFunction& function) {
    const auto prefixed = [&](Strings names) {
      for (std::string& name : names) name = absl::StrCat(key, "_", name);
      return names;
    };
    RUNNEL_ASSIGN_OR_RETURN(
        const GraphWriter::Written written,
        graph_.Add(function.body, prefixed(function.inputs), prefixed(function.outputs)));
    proto::MetaGraphDef::Signature& entry = *message_.add_signature_def();
    entry.set_key(key);
    proto::SignatureDef& signature = *entry.mutable_value();
    signature.set_method_name("tensorflow/serving/predict");
    for (size_t i = 0; i < function.inputs.size(); ++i)
      Describe(*signature.add_inputs(), function.inputs[i], written.arguments[i],
               function.body.arguments[i]);
    for (size_t i = 0; i < function.outputs.size(); ++i)
      Describe(*signature.add_outputs(), function.outputs[i], written.results[i],
               function.body.results[i]);
    return OkStatus();
  }

  // A result is what waits for all the effects of a function, so this one is given a result.
  Status AddInitializer(FunctionBody function) {
    function.results = {std::const_pointer_cast<Graph>(function.graph)
                            ->AddConstant("initialized", Tensor::Scalar(true))};
    RUNNEL_ASSIGN_OR_RETURN(const GraphWriter::Written written,
                            graph_.Add(function, {}, {"initializer"}));
    RUNNEL_ASSIGN_OR_RETURN(
        const std::string op,
        graph_.AddNode("init_op", "NoOp",
                       {"^" + written.results[0].substr(0, written.results[0].rfind(':'))}, {}));
    Collection("saved_model_main_op").mutable_node_list()->add_value(op);
    return OkStatus();
  }

  // Adds the ops of TensorFlow's Saver, and returns what the checkpoint must hold.
  StatusOr<NamedTensors> AddSaver(const std::vector<SavedVariable>& all) {
    std::map<std::string, const SavedVariable*> variables;
    for (const SavedVariable& variable : all) variables[ResourceName(*variable.handle)] = &variable;
    NamedTensors tensors;
    if (variables.empty()) return tensors;
    Strings names;
    std::vector<DType> dtypes;
    for (const auto& [name, variable] : variables) {
      tensors[name] = variable->value;
      names.push_back(name);
      dtypes.push_back(variable->value.dtype());
    }
    const Shape vector = {std::ssize(names)};
    RUNNEL_ASSIGN_OR_RETURN(
        const std::string fallback,
        graph_.AddConstant("save/filename", Tensor::Scalar<std::string>("model")));
    RUNNEL_ASSIGN_OR_RETURN(const std::string prefix,
                            graph_.AddNode("save/Const", "PlaceholderWithDefault", {fallback},
                                           {{"dtype", DType::kString}, {"shape", Shape()}}));
    RUNNEL_ASSIGN_OR_RETURN(
        const std::string keys,
        graph_.AddConstant("save/tensor_names", *Tensor::FromValues<std::string>(vector, names)));
    RUNNEL_ASSIGN_OR_RETURN(
        const std::string slices,
        graph_.AddConstant("save/shape_and_slices", *Tensor::Zeros(DType::kString, vector)));
    Strings saved = {prefix, keys, slices};
    RUNNEL_ASSIGN_OR_RETURN(
        const std::string restored,
        graph_.AddNode("save/RestoreV2", "RestoreV2", saved, {{"dtypes", dtypes}}));
    Strings assignments;
    for (const auto& [name, variable] : variables) {
      const std::string& handle = graph_.variables().at(name);
      RUNNEL_ASSIGN_OR_RETURN(saved.emplace_back(), Declare(handle, *variable));
      RUNNEL_ASSIGN_OR_RETURN(
          const std::string assignment,
          graph_.AddNode("save/Assign", "AssignVariableOp",
                         {handle, absl::StrCat(restored, ":", assignments.size())},
                         {{"dtype", variable->value.dtype()}}));
      assignments.push_back("^" + assignment);
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::string save,
                            graph_.AddNode("save/SaveV2", "SaveV2", saved, {{"dtypes", dtypes}}));
    RUNNEL_ASSIGN_OR_RETURN(const std::string done,
                            graph_.AddNode("save/control_dependency", "Identity",
                                           {prefix, "^" + save}, {{"T", DType::kString}}));
    proto::SaverDef& saver = *message_.mutable_saver_def();
    saver.set_filename_tensor_name(prefix + ":0");
    saver.set_save_tensor_name(done + ":0");
    saver.set_version(proto::SaverDef::V2);
    RUNNEL_ASSIGN_OR_RETURN(*saver.mutable_restore_op_name(),
                            graph_.AddNode("save/restore_all", "NoOp", assignments, {}));
    return tensors;
  }

 private:
  proto::CollectionDef& Collection(std::string_view key) {
    for (proto::MetaGraphDef::Collection& entry : *message_.mutable_collection_def()) {
      if (entry.key() == key) return *entry.mutable_value();
    }
    message_.add_collection_def()->set_key(key);
    return Collection(key);
  }

  // Python makes a tf.Variable of each that is listed, which must have an initializer and a read.
  // Returns the read.
  StatusOr<std::string> Declare(const std::string& handle, const SavedVariable& variable) {
    const DType dtype = variable.value.dtype();
    RUNNEL_ASSIGN_OR_RETURN(const std::string initial,
                            graph_.AddNode(handle + "/initial_value", "Placeholder", {},
                                           {{"dtype", dtype}, {"shape", variable.value.shape()}}));
    proto::VariableDef listed;
    RUNNEL_ASSIGN_OR_RETURN(*listed.mutable_initializer_name(),
                            graph_.AddNode(handle + "/initializer", "AssignVariableOp",
                                           {handle, initial}, {{"dtype", dtype}}));
    RUNNEL_ASSIGN_OR_RETURN(std::string read, graph_.AddNode(handle + "/snapshot", "ReadVariableOp",
                                                             {handle}, {{"dtype", dtype}}));
    listed.set_variable_name(handle + ":0");
    listed.set_snapshot_name(read + ":0");
    listed.set_is_resource(true);
    listed.set_trainable(variable.trainable);
    Collection("variables").mutable_bytes_list()->add_value(listed.SerializeAsString());
    if (variable.trainable)
      Collection("trainable_variables").mutable_bytes_list()->add_value(listed.SerializeAsString());
    return read;
  }

  proto::MetaGraphDef& message_;
  GraphWriter graph_;
};

// What fills the tables, and then does what the model's own initializer does.
StatusOr<FunctionBody> InitializerOf(const ModelToSave& model) {
  const auto graph = std::make_shared<Graph>();
  RUNNEL_ASSIGN_OR_RETURN(const OpDef* import, FindOp("LookupTableImportV2"));
  for (const auto& [handle, keys, values] : model.tables) {
    const Attrs attrs = {{"Tin", keys.dtype()}, {"Tout", values.dtype()}};
    const std::vector<Endpoint> inputs = {{graph->AddCopy(*handle, {}, {})},
                                          graph->AddConstant(handle->name() + "/keys", keys),
                                          graph->AddConstant(handle->name() + "/values", values)};
    RUNNEL_RETURN_IF_ERROR(
        graph->AddNode(std::make_shared<NodeDef>(handle->name() + "/fill", import, attrs), inputs)
            .status());
  }
  if (!model.initializer) return FunctionBody{graph, {}, {}, {}};
  Rewriter rewriter(*model.initializer, graph, {});
  for (const Node* node : rewriter.nodes()) rewriter.Keep(*node);
  return rewriter.Finish();
}

}  // namespace

Status WriteSavedModel(const std::string& folder, const ModelToSave& model) {
  proto::SavedModel message;
  message.set_saved_model_schema_version(1);
  MetaGraphWriter writer(*message.add_meta_graphs());
  for (const auto& [key, function] : model.signatures)
    RUNNEL_RETURN_IF_ERROR(writer.AddSignature(key, function));
  if (model.initializer || !model.tables.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody initializer, InitializerOf(model));
    RUNNEL_RETURN_IF_ERROR(writer.AddInitializer(std::move(initializer)));
  }
  RUNNEL_ASSIGN_OR_RETURN(const NamedTensors tensors, writer.AddSaver(model.variables));
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, Serialize(message));
  return InstallModel(folder, bytes, tensors);
}

Status WriteGraphDef(const std::string& path, const NamedFunction& function) {
  NameClaimer names;
  for (const Strings& list : {function.inputs, function.outputs}) {
    for (const std::string& name : list) {
      if (names.Claim(name) != name)
        return InvalidArgument("'", name, "' is used twice, or cannot be the name of a node");
    }
  }
  proto::GraphDef message;
  RUNNEL_RETURN_IF_ERROR(
      GraphWriter(message).Add(function.body, function.inputs, function.outputs).status());
  RUNNEL_ASSIGN_OR_RETURN(std::string bytes, Serialize(message));
  if (path.ends_with(".pbtxt") && !google::protobuf::TextFormat::PrintToString(message, &bytes))
    return Internal("cannot print the graph");
  return WriteFileAtomically(path, bytes);
}

StatusOr<GraphBytes> WriteWholeGraph(const std::shared_ptr<const Graph>& graph) {
  proto::GraphDef message;
  RUNNEL_RETURN_IF_ERROR(GraphWriter(message).AddAsItIs(graph));
  GraphBytes bytes;
  RUNNEL_ASSIGN_OR_RETURN(bytes.binary, Serialize(message));
  if (!google::protobuf::TextFormat::PrintToString(message, &bytes.text))
    return Internal("cannot print the graph");
  return bytes;
}

}  // namespace runnel
