#include "runnel/core/io/onnx/writer.h"

#include <algorithm>
#include <filesystem>

#include <absl/strings/cord.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/onnx/attribute_type.h"
#include "runnel/core/proto/onnx.pb.h"

namespace runnel::onnx {
namespace {

namespace pb = proto::onnx;
template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// Smaller tensors stay in the model, where shape inference can read them.
constexpr int64_t kLeastExternalBytes = 1024;

void AddEntry(std::string_view key, std::string_view value,
              Repeated<pb::StringStringEntryProto>& entries) {
  pb::StringStringEntryProto& entry = *entries.Add();
  entry.set_key(key);
  entry.set_value(value);
}

void AddOpsets(const Opsets& opsets, Repeated<pb::OperatorSetIdProto>& messages) {
  for (const auto& [domain, version] : opsets) {
    pb::OperatorSetIdProto& message = *messages.Add();
    message.set_domain(domain);
    message.set_version(version);
  }
}

void SetType(const ValueType& type, pb::TypeProto* message) {
  for (const ValueType::Container container : type.containers) {
    if (container == ValueType::Container::kMap) {
      message->mutable_map_type()->set_key_type(static_cast<int>(type.key));
      message = message->mutable_map_type()->mutable_value_type();
    } else if (container == ValueType::Container::kSequence) {
      message = message->mutable_sequence_type()->mutable_elem_type();
    } else {
      message = message->mutable_optional_type()->mutable_elem_type();
    }
  }
  pb::TypeProto::Tensor& tensor = *message->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type.element));
  if (!type.shape.has_rank()) return;
  pb::TensorShapeProto& shape = *tensor.mutable_shape();
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    pb::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (type.shape.dim(axis) != kUnknownDim) {
      dim.set_dim_value(type.shape.dim(axis));
    } else if (axis < std::ssize(type.dim_names) && !type.dim_names[axis].empty()) {
      dim.set_dim_param(type.dim_names[axis]);
    }
  }
}

void AddValues(const std::vector<NamedValue>& values, Repeated<pb::ValueInfoProto>& messages) {
  for (const auto& [name, type] : values) {
    pb::ValueInfoProto& message = *messages.Add();
    message.set_name(name);
    if (type.element != ElementType::kUndefined || !type.containers.empty())
      SetType(type, message.mutable_type());
  }
}

class MessageWriter {
 public:
  void Write(const StoredModel& model, pb::ModelProto& message) {
    message.set_ir_version(model.ir_version);
    message.set_producer_name(model.producer_name);
    message.set_producer_version(model.producer_version);
    message.set_doc_string(model.description);
    AddOpsets(model.opsets, *message.mutable_opset_import());
    for (const auto& [key, value] : model.metadata)
      AddEntry(key, value, *message.mutable_metadata_props());
    Write(model.graph, *message.mutable_graph());
    for (const StoredFunction& function : model.functions)
      Write(function, *message.add_functions());
  }

  // Those of the message that may go to another file.
  const std::vector<pb::TensorProto*>& large_tensors() const { return large_tensors_; }

 private:
  void Write(const StoredGraph& graph, pb::GraphProto& message) {
    message.set_name(graph.name.empty() ? "graph" : graph.name);
    AddValues(graph.inputs, *message.mutable_input());
    AddValues(graph.outputs, *message.mutable_output());
    AddValues(graph.declared, *message.mutable_value_info());
    for (const StoredTensor& tensor : graph.initializers) Write(tensor, *message.add_initializer());
    for (const StoredNode& node : graph.nodes) Write(node, *message.add_node());
  }

  void Write(const StoredFunction& function, pb::FunctionProto& message) {
    message.set_name(function.graph.name);
    message.set_domain(function.domain);
    if (!function.overload.empty()) message.set_overload(function.overload);
    AddOpsets(function.opsets, *message.mutable_opset_import());
    for (const NamedValue& input : function.graph.inputs) message.add_input(input.name);
    for (const NamedValue& output : function.graph.outputs) message.add_output(output.name);
    for (const std::string& name : function.required_attributes) message.add_attribute(name);
    AddAttributes(function.default_attributes, *message.mutable_attribute_proto());
    for (const StoredNode& node : function.graph.nodes) Write(node, *message.add_node());
  }

  void Write(const StoredNode& node, pb::NodeProto& message) {
    message.set_op_type(node.op);
    if (!node.name.empty()) message.set_name(node.name);
    if (!node.domain.empty()) message.set_domain(node.domain);
    if (!node.overload.empty()) message.set_overload(node.overload);
    message.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    message.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
    AddAttributes(node.attributes, *message.mutable_attribute());
    // The reader has made it dense.
    if (node.op == "Constant" && node.attributes.size() == 1 && message.attribute(0).has_t())
      message.mutable_attribute(0)->set_name("value");
  }

  void Write(const StoredTensor& tensor, pb::TensorProto& message) {
    message.set_name(tensor.name);
    message.set_data_type(static_cast<int>(tensor.type));
    for (const int64_t size : tensor.shape.dims()) message.add_dims(size);
    if (tensor.type == ElementType::kString) {
      const std::span<const std::string> strings = *tensor.data.values<std::string>();
      message.mutable_string_data()->Assign(strings.begin(), strings.end());
      return;
    }
    const std::string_view bytes(static_cast<const char*>(tensor.data.data()),
                                 tensor.data.num_elements());
    message.set_raw_data(absl::MakeCordFromExternal(bytes, [] {}));
    if (std::ssize(bytes) >= kLeastExternalBytes) large_tensors_.push_back(&message);
  }

  void AddAttributes(const Attributes& attributes, Repeated<pb::AttributeProto>& messages) {
    for (const auto& [name, attribute] : attributes) {
      pb::AttributeProto& message = *messages.Add();
      message.set_name(name);
      const auto set = [&](const auto& value) { return Set(value, message); };
      message.set_type(static_cast<int>(std::visit(set, attribute)));
    }
  }

  static AttributeType Set(int64_t value, pb::AttributeProto& message) {
    message.set_i(value);
    return AttributeType::kInt;
  }
  static AttributeType Set(float value, pb::AttributeProto& message) {
    message.set_f(value);
    return AttributeType::kFloat;
  }
  static AttributeType Set(const std::string& value, pb::AttributeProto& message) {
    message.set_s(value);
    return AttributeType::kString;
  }
  static AttributeType Set(const ValueType& type, pb::AttributeProto& message) {
    SetType(type, message.mutable_tp());
    return AttributeType::kType;
  }
  static AttributeType Set(const std::vector<int64_t>& values, pb::AttributeProto& message) {
    message.mutable_ints()->Assign(values.begin(), values.end());
    return AttributeType::kInts;
  }
  static AttributeType Set(const std::vector<float>& values, pb::AttributeProto& message) {
    message.mutable_floats()->Assign(values.begin(), values.end());
    return AttributeType::kFloats;
  }
  static AttributeType Set(const std::vector<std::string>& values, pb::AttributeProto& message) {
    message.mutable_strings()->Assign(values.begin(), values.end());
    return AttributeType::kStrings;
  }
  static AttributeType Set(const AttributeReference& reference, pb::AttributeProto& message) {
    message.set_ref_attr_name(reference.name);
    return static_cast<AttributeType>(reference.type);
  }
  AttributeType Set(const StoredTensor& tensor, pb::AttributeProto& message) {
    Write(tensor, *message.mutable_t());
    return AttributeType::kTensor;
  }
  AttributeType Set(const std::vector<StoredTensor>& tensors, pb::AttributeProto& message) {
    for (const StoredTensor& tensor : tensors) Write(tensor, *message.add_tensors());
    return AttributeType::kTensors;
  }
  AttributeType Set(const std::shared_ptr<const StoredGraph>& graph, pb::AttributeProto& message) {
    Write(*graph, *message.mutable_g());
    return AttributeType::kGraph;
  }

  std::vector<pb::TensorProto*> large_tensors_;
};

Status WriteBytes(const std::string& path, const absl::Cord& bytes) {
  RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(path));
  // So much of a mapped tensor is in memory at a time.
  constexpr size_t kPieceBytes = 16 << 20;
  for (const std::string_view chunk : bytes.Chunks()) {
    for (size_t begin = 0; begin < chunk.size(); begin += kPieceBytes) {
      const std::string_view piece = chunk.substr(begin, kPieceBytes);
      RUNNEL_RETURN_IF_ERROR(file.Append(piece));
      MappedFile::Evict(piece.data(), std::ssize(piece));
    }
  }
  return file.Commit();
}

StatusOr<absl::Cord> Serialize(const pb::ModelProto& message) {
  if (message.ByteSizeLong() <= kMaxMessageBytes) return message.SerializeAsCord();
  return ResourceExhausted("even without its weights, the model is past ONNX's limit of 2 GiB");
}

// Gives the contents of the data file, and leaves the tensors pointing into that.
absl::Cord MoveOut(const std::vector<pb::TensorProto*>& tensors, const std::string& location) {
  absl::Cord data;
  for (pb::TensorProto* tensor : tensors) {
    const size_t size = tensor->raw_data().size();
    // Other runtimes map a large tensor by itself, which on Windows takes this alignment.
    const size_t alignment = size >= (1 << 20) ? 1 << 16 : 64;
    data.Append(std::string((alignment - data.size() % alignment) % alignment, '\0'));
    AddEntry("location", location, *tensor->mutable_external_data());
    AddEntry("offset", absl::StrCat(data.size()), *tensor->mutable_external_data());
    AddEntry("length", absl::StrCat(size), *tensor->mutable_external_data());
    tensor->set_data_location(1);
    data.Append(tensor->raw_data());
    tensor->clear_raw_data();
  }
  return data;
}

std::string DataName(const std::string& path, int64_t number) {
  return absl::StrCat(BaseName(path), number == 0 ? "" : absl::StrCat(".", number), ".data");
}

// The numbers of the path's data files that exist, in order.
StatusOr<std::vector<int64_t>> DataNumbersOf(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(FolderOf(path)));
  std::vector<int64_t> numbers;
  for (const std::string& name : names) {
    uint32_t number = 0;
    const std::string_view middle =
        absl::StripSuffix(absl::StripPrefix(name, BaseName(path) + "."), ".data");
    if (!absl::SimpleAtoi(middle, &number)) number = 0;
    if (name == DataName(path, number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Status WriteWithData(const std::string& path, pb::ModelProto& message,
                     const std::vector<pb::TensorProto*>& tensors) {
  // Through a link, the model would be in two folders, and its data in only one.
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
  if (exists(status) && !is_regular_file(status)) {
    return InvalidArgument("the model needs a data file beside it, so it cannot be written to ",
                           path, ", which is not a plain file");
  }
  const std::string folder = FolderOf(path);
  RUNNEL_ASSIGN_OR_RETURN(const File lock, File::LockFolder(folder));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int64_t> earlier, DataNumbersOf(path));
  const std::string location = DataName(path, earlier.empty() ? 0 : earlier.back() + 1);
  const absl::Cord data = MoveOut(tensors, location);
  RUNNEL_ASSIGN_OR_RETURN(const absl::Cord bytes, Serialize(message));
  RUNNEL_RETURN_IF_ERROR(WriteBytes(JoinPath(folder, location), data));
  const StatusOr<std::shared_ptr<MappedFile>> replaced = MappedFile::Open(path);
  RUNNEL_RETURN_IF_ERROR(WriteBytes(path, bytes));
  for (const int64_t number : earlier) {
    // A model that was renamed still needs the data file of its old name.
    if (!replaced.ok() || !absl::StrContains((*replaced)->bytes(), DataName(path, number)))
      continue;
    RUNNEL_RETURN_IF_ERROR(RemoveFile(JoinPath(folder, DataName(path, number))));
  }
  return OkStatus();
}

}  // namespace

Status WriteModel(const std::string& path, const StoredModel& model, int64_t max_bytes) {
  return CatchExceptions([&]() -> Status {
    pb::ModelProto message;
    MessageWriter writer;
    writer.Write(model, message);
    if (static_cast<int64_t>(message.ByteSizeLong()) > max_bytes)
      return WriteWithData(path, message, writer.large_tensors());
    RUNNEL_ASSIGN_OR_RETURN(const absl::Cord bytes, Serialize(message));
    return WriteBytes(path, bytes);
  });
}

}  // namespace runnel::onnx
