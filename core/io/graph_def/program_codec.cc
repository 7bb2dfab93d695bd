#include "runnel/core/io/graph_def/program_codec.h"

#include <algorithm>
#include <map>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/proto/program.pb.h"

namespace runnel {
namespace {

using proto::Program;

class Encoder {
 public:
  // Returns the function's number.
  StatusOr<int> Add(const FunctionBody& function) {
    if (const auto known = numbers_.find(&function); known != numbers_.end()) return known->second;
    const std::vector<const Node*> nodes = function.graph->nodes();
    std::vector<int> places(nodes.size(), -1);
    int count = 0;
    const auto write = [&](Endpoint value, Program::Value& message) {
      message.set_node(places[value.node->id]);
      message.set_index(value.index);
    };

    Program::Function message;
    for (const Endpoint argument : function.arguments) {
      places[argument.node->id] = count++;
      Program::Argument& written = *message.add_arguments();
      written.set_dtype(static_cast<proto::DataType>(argument.info().dtype));
      ShapeToProto(argument.info().shape, *written.mutable_shape());
    }
    for (const Node* node : nodes) {
      if (places[node->id] >= 0) continue;
      places[node->id] = count++;
      Program::Node& written = *message.add_nodes();
      RUNNEL_RETURN_IF_ERROR(node->def->Blame(WriteDef(*node->def, *written.mutable_def())));
      for (const Endpoint input : node->inputs) write(input, *written.add_inputs());
      for (const Node* control : node->control_inputs) written.add_controls(places[control->id]);
    }
    for (const Endpoint result : function.results) write(result, *message.add_results());
    for (const Node* target : function.targets) message.add_targets(places[target->id]);
    *program_.add_functions() = std::move(message);
    return numbers_[&function] = program_.functions_size() - 1;
  }

  const Program& program() const { return program_; }

 private:
  Status WriteDef(const NodeDef& def, proto::NodeDef& message) {
    message.set_name(def.name);
    message.set_op(def.op->name);
    return WriteAttrs(def.attrs, message, [&](const FunctionPtr& called) -> StatusOr<std::string> {
      RUNNEL_ASSIGN_OR_RETURN(const int number, Add(*called));
      return absl::StrCat(number);
    });
  }

  Program program_;
  std::map<const FunctionBody*, int> numbers_;
};

class Decoder {
 public:
  StatusOr<FunctionBody> Add(const Program::Function& message) {
    const auto graph = std::make_shared<Graph>();
    FunctionBody function = {graph, {}, {}, {}};
    nodes_.clear();
    size_ = {};
    for (const Program::Argument& argument : message.arguments()) {
      const DType dtype = DTypeFromProto(argument.dtype());
      if (!IsValid(dtype)) return Unimplemented("the type ", ProtoDTypeName(argument.dtype()));
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeFromProto(argument.shape()));
      function.arguments.push_back(graph->AddArgument("argument", {dtype, shape}));
      nodes_.push_back(function.arguments.back().node);
    }
    for (const Program::Node& node : message.nodes()) {
      RUNNEL_ASSIGN_OR_RETURN(const auto def, ReadDef(node.def()));
      RUNNEL_ASSIGN_OR_RETURN(const auto inputs, Values(node.inputs()));
      RUNNEL_ASSIGN_OR_RETURN(const auto controls, Nodes(node.controls()));
      RUNNEL_ASSIGN_OR_RETURN(const Node* added, graph->AddNode(def, inputs, controls));
      nodes_.push_back(added);
    }
    RUNNEL_ASSIGN_OR_RETURN(function.results, Values(message.results()));
    RUNNEL_ASSIGN_OR_RETURN(function.targets, Nodes(message.targets()));
    library_.emplace_back(std::make_shared<const FunctionBody>(function), size_);
    earlier_nodes_ += size_.nodes;
    return function;
  }

 private:
  StatusOr<std::vector<const Node*>> Nodes(
      const google::protobuf::RepeatedField<uint32_t>& numbers) const {
    std::vector<const Node*> nodes;
    for (const uint32_t number : numbers) {
      if (number >= nodes_.size()) return InvalidArgument("there is no earlier node ", number);
      nodes.push_back(nodes_[number]);
    }
    return nodes;
  }

  StatusOr<std::vector<Endpoint>> Values(
      const google::protobuf::RepeatedPtrField<Program::Value>& messages) const {
    std::vector<Endpoint> values;
    for (const Program::Value& value : messages) {
      if (value.node() >= nodes_.size() || value.index() >= nodes_[value.node()]->outputs.size())
        return InvalidArgument("there is no earlier value ", value.node(), ":", value.index());
      values.push_back({nodes_[value.node()], static_cast<int>(value.index())});
    }
    return values;
  }

  StatusOr<std::vector<FunctionPtr>> Called(const std::string& attr,
                                            const std::vector<std::string>& names) {
    std::vector<FunctionPtr> functions;
    for (const std::string& name : names) {
      size_t number = 0;
      if (!absl::SimpleAtoi(name, &number) || number >= library_.size())
        return InvalidArgument("there is no earlier function '", name, "'");
      functions.push_back(library_[number].first);
      size_.AddCall(attr, library_[number].second);
    }
    return functions;
  }

  StatusOr<std::shared_ptr<const NodeDef>> ReadDef(const proto::NodeDef& message) {
    RUNNEL_ASSIGN_OR_RETURN(const OpDef* op, FindOp(message.op()));
    if (op->Has(OpTrait::kCompilerOnly) || op->Has(OpTrait::kFed))
      return InvalidArgument("a program cannot hold the op ", op->name);
    SourceNode read = {.name = message.name(), .op = op->name};
    int64_t spare_bytes = 0;  // Constants are written out in full.
    RUNNEL_RETURN_IF_ERROR(ReadAttrs(message, *op, read, spare_bytes));
    if (!read.unsupported.empty())
      return Unimplemented("the server lacks ", absl::StrJoin(read.unsupported, ", "));
    for (const auto& [attr, names] : read.functions) {
      RUNNEL_ASSIGN_OR_RETURN(const std::vector<FunctionPtr> functions, Called(attr, names));
      const bool is_one = op->FindAttr(attr)->kind == AttrKind::kFunction;
      read.attrs.Set(attr, is_one ? AttrValue(functions.at(0)) : AttrValue(functions));
    }
    ++size_.nodes;
    RUNNEL_RETURN_IF_ERROR(ExpandedSize(earlier_nodes_ + size_.nodes, size_.depth).Check());
    RUNNEL_ASSIGN_OR_RETURN(Attrs attrs, op->CompleteAttrs(std::move(read.attrs)));
    return std::make_shared<const NodeDef>(message.name(), op, std::move(attrs));
  }

  std::vector<std::pair<FunctionPtr, ExpandedSize>> library_;
  int64_t earlier_nodes_ = 0;
  // Of the function that is being read.
  std::vector<const Node*> nodes_;
  ExpandedSize size_;
};

}  // namespace

StatusOr<std::string> EncodeProgram(const FunctionBody& function) {
  Encoder encoder;
  RUNNEL_RETURN_IF_ERROR(encoder.Add(function).status());
  if (encoder.program().ByteSizeLong() > kMaxMessageBytes)
    return ResourceExhausted("a graph for a server may have 2 GiB of constants; feed the rest");
  return encoder.program().SerializeAsString();
}

StatusOr<FunctionBody> DecodeProgram(std::string_view bytes) {
  Program program;
  RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(bytes, program).WithContext("the program"));
  StatusOr<FunctionBody> last = InvalidArgument("the program has no function");
  Decoder decoder;
  for (const Program::Function& function : program.functions()) {
    last = decoder.Add(function);
    RUNNEL_RETURN_IF_ERROR(last.status());
  }
  return last;
}

}  // namespace runnel
