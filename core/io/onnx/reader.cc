#include "runnel/core/io/onnx/reader.h"

#include <algorithm>

#include <absl/strings/cord.h>
#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/onnx/attribute_type.h"
#include "runnel/core/io/onnx/tensor_reader.h"
#include "runnel/core/proto/onnx.pb.h"

namespace runnel::onnx {
namespace {

namespace pb = proto::onnx;

std::string DomainOf(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets OpsetsOf(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const pb::OperatorSetIdProto& opset : imports) {
    int64_t& version = opsets[DomainOf(opset.domain())];
    version = std::max(version, opset.version());
  }
  return opsets;
}

StatusOr<ValueType> TypeOf(const pb::TypeProto& outermost) {
  ValueType type;
  const pb::TypeProto* message = &outermost;
  while (true) {
    if (message->has_sequence_type()) {
      type.containers.push_back(ValueType::Container::kSequence);
      message = &message->sequence_type().elem_type();
    } else if (message->has_optional_type()) {
      type.containers.push_back(ValueType::Container::kOptional);
      message = &message->optional_type().elem_type();
    } else if (message->has_map_type()) {
      type.containers.push_back(ValueType::Container::kMap);
      type.key = static_cast<ElementType>(message->map_type().key_type());
      message = &message->map_type().value_type();
    } else {
      break;
    }
  }
  const pb::TypeProto::Tensor& tensor =
      message->has_sparse_tensor_type() ? message->sparse_tensor_type() : message->tensor_type();
  type.element = static_cast<ElementType>(tensor.elem_type());
  if (!tensor.has_shape()) return type;
  std::vector<int64_t> dims;
  for (const pb::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
    dims.push_back(dim.has_dim_value() ? std::max(dim.dim_value(), kUnknownDim) : kUnknownDim);
    type.dim_names.push_back(dim.has_dim_value() ? "" : dim.dim_param());
  }
  type.shape = Shape(dims);
  // PyTorch's exporter sometimes declares an address as a size.
  if (std::ssize(dims) <= kMaxRank && !ValidateShape(type.shape).ok())
    type.shape = Shape::OfRank(type.shape.rank());
  RUNNEL_RETURN_IF_ERROR(ValidateShape(type.shape));
  return type;
}

Status AddValues(const google::protobuf::RepeatedPtrField<pb::ValueInfoProto>& messages,
                 std::vector<NamedValue>& values) {
  for (const pb::ValueInfoProto& message : messages) {
    const StatusOr<ValueType> type = TypeOf(message.type());
    if (!type.ok()) return type.status().WithContext(absl::StrCat("'", message.name(), "'"));
    values.push_back({message.name(), *type});
  }
  return OkStatus();
}

template <typename T>
StatusOr<Attribute> AsAttribute(StatusOr<T> value) {
  if (!value.ok()) return value.status();
  return Attribute(std::move(*value));
}

// Protobuf's limit of nesting bounds the recursion.
class MessageReader {
 public:
  explicit MessageReader(TensorReader& tensors) : tensors_(tensors) {}

  StatusOr<StoredGraph> Read(const pb::GraphProto& message) {
    StoredGraph graph = {.name = message.name()};
    RUNNEL_RETURN_IF_ERROR(AddValues(message.input(), graph.inputs));
    RUNNEL_RETURN_IF_ERROR(AddValues(message.output(), graph.outputs));
    RUNNEL_RETURN_IF_ERROR(AddValues(message.value_info(), graph.declared));
    RUNNEL_RETURN_IF_ERROR(AddTensors(message.initializer(), graph.initializers));
    RUNNEL_RETURN_IF_ERROR(AddTensors(message.sparse_initializer(), graph.initializers));
    RUNNEL_RETURN_IF_ERROR(AddNodes(message.node(), graph.nodes));
    return graph;
  }

  StatusOr<StoredFunction> Read(const pb::FunctionProto& message) {
    StoredFunction function = {
        .domain = DomainOf(message.domain()),
        .overload = message.overload(),
        .graph = {.name = message.name()},
        .opsets = OpsetsOf(message.opset_import()),
        .required_attributes = {message.attribute().begin(), message.attribute().end()}};
    for (const std::string& name : message.input()) function.graph.inputs.push_back({name});
    for (const std::string& name : message.output()) function.graph.outputs.push_back({name});
    RUNNEL_RETURN_IF_ERROR(AddAttributes(message.attribute_proto(), function.default_attributes));
    RUNNEL_RETURN_IF_ERROR(AddNodes(message.node(), function.graph.nodes));
    return function;
  }

 private:
  template <typename Messages>
  Status AddTensors(const Messages& messages, std::vector<StoredTensor>& tensors) {
    for (const auto& message : messages) {
      RUNNEL_ASSIGN_OR_RETURN(tensors.emplace_back(), tensors_.Read(message));
    }
    return OkStatus();
  }

  Status AddNodes(const google::protobuf::RepeatedPtrField<pb::NodeProto>& messages,
                  std::vector<StoredNode>& nodes) {
    for (const pb::NodeProto& message : messages) {
      nodes.push_back({.op = message.op_type(),
                       .inputs = {message.input().begin(), message.input().end()},
                       .outputs = {message.output().begin(), message.output().end()},
                       .domain = DomainOf(message.domain()),
                       .name = message.name(),
                       .overload = message.overload()});
      if (const Status added = AddAttributes(message.attribute(), nodes.back().attributes);
          !added.ok())
        return added.WithContext(
            absl::StrCat("node '", message.name(), "' (", message.op_type(), ")"));
    }
    return OkStatus();
  }

  Status AddAttributes(const google::protobuf::RepeatedPtrField<pb::AttributeProto>& messages,
                       Attributes& attributes) {
    for (const pb::AttributeProto& message : messages) {
      StatusOr<Attribute> value = Read(message);
      if (!value.ok())
        return value.status().WithContext(absl::StrCat("attribute '", message.name(), "'"));
      if (!attributes.emplace(message.name(), std::move(*value)).second)
        return InvalidArgument("it has two attributes '", message.name(), "'");
    }
    return OkStatus();
  }

  StatusOr<Attribute> Read(const pb::AttributeProto& message) {
    if (!message.ref_attr_name().empty())
      return Attribute(AttributeReference{message.ref_attr_name(), message.type()});
    const auto list = [](const auto& items) {
      return Attribute(std::vector(items.begin(), items.end()));
    };
    switch (static_cast<AttributeType>(message.type())) {
      case AttributeType::kFloat:
        return Attribute(message.f());
      case AttributeType::kInt:
        return Attribute(message.i());
      case AttributeType::kString:
        return Attribute(message.s());
      case AttributeType::kTensor:
        return AsAttribute(tensors_.Read(message.t()));
      case AttributeType::kSparseTensor:
        return AsAttribute(tensors_.Read(message.sparse_tensor()));
      case AttributeType::kType:
        return AsAttribute(TypeOf(message.tp()));
      case AttributeType::kFloats:
        return list(message.floats());
      case AttributeType::kInts:
        return list(message.ints());
      case AttributeType::kStrings:
        return list(message.strings());
      case AttributeType::kGraph: {
        RUNNEL_ASSIGN_OR_RETURN(StoredGraph graph, Read(message.g()));
        return Attribute(std::make_shared<const StoredGraph>(std::move(graph)));
      }
      case AttributeType::kTensors: {
        std::vector<StoredTensor> tensors;
        RUNNEL_RETURN_IF_ERROR(AddTensors(message.tensors(), tensors));
        return Attribute(std::move(tensors));
      }
    }
    return Unimplemented("attributes of type ", message.type(), " are not supported");
  }

  TensorReader& tensors_;
};

StatusOr<StoredModel> Parse(const absl::Cord& bytes, TensorReader tensors) {
  if (bytes.size() > kMaxMessageBytes)
    return InvalidArgument("an ONNX file is at most 2 GiB; save its weights as external data");
  pb::ModelProto message;
  // The opsets are written after the graph, so a file that is cut between fields lacks them.
  if (!message.ParseFromString(bytes) || !message.has_graph() ||
      (message.opset_import().empty() && message.ir_version() >= 3))
    return DataLoss("it is truncated or corrupt, or is not an ONNX model");
  StoredModel model = {.ir_version = message.ir_version(),
                       .producer_name = message.producer_name(),
                       .producer_version = message.producer_version(),
                       .description = message.doc_string(),
                       .opsets = OpsetsOf(message.opset_import())};
  if (model.opsets.empty()) model.opsets[""] = 1;
  for (const auto& entry : message.metadata_props())
    model.metadata.emplace_back(entry.key(), entry.value());
  MessageReader reader(tensors);
  RUNNEL_ASSIGN_OR_RETURN(model.graph, reader.Read(message.graph()));
  for (const pb::FunctionProto& function : message.functions()) {
    RUNNEL_ASSIGN_OR_RETURN(model.functions.emplace_back(), reader.Read(function));
  }
  model.data_files = tensors.data_files();
  return model;
}

}  // namespace

bool IsOnnxFile(const std::string& path) {
  return !IsFolder(path) && (absl::EndsWithIgnoreCase(path, ".onnx") || BeginsAsOnnx(path));
}

StatusOr<StoredModel> ReadModel(const std::string& path,
                                const std::vector<std::string>& readable_folders) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<MappedFile> file, MappedFile::Open(path));
  const std::string_view bytes = file->bytes();
  StatusOr<StoredModel> model =
      Parse(absl::MakeCordFromExternal(bytes, [file] {}), {path, readable_folders});
  MappedFile::Evict(bytes.data(), std::ssize(bytes));
  if (model.ok()) return model;
  return NameFormatOfFile(model.status().WithContext(path), path, kOnnxFormat);
}

StatusOr<StoredModel> ParseModel(std::string_view bytes) {
  StatusOr<StoredModel> model = Parse(absl::Cord(bytes), {"", {}});
  if (model.ok()) return model;
  return NameFormatOfBytes(model.status(), bytes, kOnnxFormat);
}

}  // namespace runnel::onnx
