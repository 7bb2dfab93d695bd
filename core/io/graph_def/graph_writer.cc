#include "runnel/core/io/graph_def/graph_writer.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/graph_def/tensorflow_form.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/tensor_proto.h"

namespace runnel {
namespace {

// That of TensorFlow 2.0.
constexpr int kGraphVersion = 119;

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeDef>;

proto::DataType TypeOf(Endpoint value) { return static_cast<proto::DataType>(value.info().dtype); }

void WriteInputShapes(const FunctionBody& function, proto::FunctionDef& message) {
  proto::NodeDef::Attr& attr = *message.add_attr();
  attr.set_key(kInputShapesAttr);
  proto::AttrValue::ListValue& list = *attr.mutable_value()->mutable_list();
  for (const Endpoint argument : function.arguments)
    ShapeToProto(argument.info().shape, *list.add_shape());
}

}  // namespace

std::string NameClaimer::Claim(std::string_view wanted) {
  std::string base(wanted);
  std::ranges::replace_if(
      base, [](char c) { return !absl::ascii_isalnum(c) && !absl::StrContains("_./-", c); }, '_');
  if (base.empty() || !absl::ascii_isalnum(base[0])) base.insert(0, "x");
  std::string name = base;
  while (!taken_.emplace(name, 0).second) name = absl::StrCat(base, "_", ++taken_[base]);
  return name;
}

// Writes the nodes of one function, in order: into the main graph, or into a FunctionDef.
class GraphWriter::BodyWriter {
 public:
  BodyWriter(GraphWriter& writer, const FunctionBody& function, Nodes& nodes, NameClaimer& names)
      : writer_(writer),
        function_(function),
        nodes_(nodes),
        names_(names),
        written_(function.graph->nodes().size()) {}

  void NameArgument(size_t index, const std::string& name) {
    written_[function_.arguments[index].node->id] = name;
  }

  Status WriteNodes() {
    for (const Node* node : function_.graph->nodes()) {
      if (!node->is_argument()) RUNNEL_RETURN_IF_ERROR(node->def->Blame(Write(*node)));
    }
    return OkStatus();
  }

  std::string NameOf(Endpoint value) const {
    const std::string& node = written_[value.node->id];
    if (is_main()) return value.index == 0 ? node : absl::StrCat(node, ":", value.index);
    int index = value.index;
    for (const ArgDef& arg : value.node->op().outputs) {
      if (value.node->is_argument()) break;
      if (index < arg.Size(value.node->def->attrs))
        return absl::StrCat(node, ":", arg.name, ":", index);
      index -= arg.Size(value.node->def->attrs);
    }
    return node;
  }

  // The nodes that must run besides the results.
  std::vector<std::string> Targets() const {
    if (is_verbatim()) return NamesOf(function_.targets);
    std::set<std::string> targets;
    if (!effect_edges_.last_write().empty()) targets.insert(effect_edges_.last_write());
    for (const Node* target : function_.targets) {
      if (!target->is_argument()) targets.insert(written_[target->id]);
    }
    return {targets.begin(), targets.end()};
  }

 private:
  // What is written for a node, besides its name and its inputs.
  struct Form {
    std::string op;
    Attrs attrs;
    std::vector<std::string> controls;
  };

  bool is_main() const { return &names_ == &writer_.names_; }
  bool is_verbatim() const { return writer_.dialect_ == Dialect::kVerbatim; }

  std::vector<std::string> NamesOf(const std::vector<const Node*>& nodes) const {
    std::vector<std::string> names(nodes.size());
    std::ranges::transform(nodes, names.begin(),
                           [&](const Node* node) { return written_[node->id]; });
    return names;
  }

  Form VerbatimForm(const Node& node) const {
    Form form = {node.op().name, node.def->attrs, NamesOf(node.control_inputs)};
    if (written_[node.id] != node.name()) form.attrs.Set(kOriginalNameAttr, node.name());
    return form;
  }

  Form TensorFlowForm(const Node& node) {
    std::set<std::string> controls = effect_edges_.Add(node, written_[node.id]);
    for (const Node* control : node.control_inputs) controls.insert(written_[control->id]);
    return {OpForTensorFlow(node), AttrsForTensorFlow(node), {controls.begin(), controls.end()}};
  }

  Status Write(const Node& node) {
    std::string& name = written_[node.id];
    // The functions in the main graph share one handle for each resource.
    if (is_main() && NamesResource(node)) {
      std::string& known =
          writer_.resources_[{node.def->attrs.Get<std::string>("container"), ResourceName(node)}];
      name = known;
      if (!known.empty()) return OkStatus();
      name = known = names_.Claim(node.name());
      if (IsVariableHandle(node) && !writer_.variables_.emplace(ResourceName(node), name).second) {
        return InvalidArgument("two variables are named '", ResourceName(node), "'");
      }
    } else {
      name = names_.Claim(node.name());
    }
    const Form form = is_verbatim() ? VerbatimForm(node) : TensorFlowForm(node);
    proto::NodeDef& message = *nodes_.Add();
    message.set_name(name);
    message.set_op(form.op);
    for (const Endpoint input : node.inputs) message.add_input(NameOf(input));
    for (const std::string& control : form.controls) message.add_input("^" + control);
    return WriteAttrs(form.attrs, message,
                      [&](const FunctionPtr& function) { return writer_.AddToLibrary(function); });
  }

  GraphWriter& writer_;
  const FunctionBody& function_;
  Nodes& nodes_;
  NameClaimer& names_;
  std::vector<std::string> written_;  // By node id.
  EffectEdges effect_edges_;
};

GraphWriter::GraphWriter(proto::GraphDef& graph, Dialect dialect)
    : graph_(graph), dialect_(dialect) {
  graph.mutable_versions()->set_producer(kGraphVersion);
}

StatusOr<std::string> GraphWriter::AddNode(std::string_view name, std::string_view op,
                                           const std::vector<std::string>& inputs,
                                           const Attrs& attrs) {
  proto::NodeDef& message = *graph_.add_node();
  message.set_name(names_.Claim(name));
  message.set_op(op);
  message.mutable_input()->Assign(inputs.begin(), inputs.end());
  RUNNEL_RETURN_IF_ERROR(WriteAttrs(
      attrs, message, [&](const FunctionPtr& function) { return AddToLibrary(function); }));
  return message.name();
}

StatusOr<std::string> GraphWriter::AddConstant(std::string_view name, const Tensor& value) {
  return AddNode(name, "Const", {}, {{"value", value}, {"dtype", value.dtype()}});
}

StatusOr<GraphWriter::Written> GraphWriter::Add(const FunctionBody& function,
                                                const std::vector<std::string>& argument_names,
                                                const std::vector<std::string>& result_names) {
  Written written;
  BodyWriter body(*this, function, *graph_.mutable_node(), names_);
  for (size_t i = 0; i < function.arguments.size(); ++i) {
    const ValueInfo& info = function.arguments[i].info();
    RUNNEL_ASSIGN_OR_RETURN(const std::string name,
                            AddNode(argument_names[i], "Placeholder", {},
                                    {{"dtype", info.dtype}, {"shape", info.shape}}));
    body.NameArgument(i, name);
    written.arguments.push_back(name + ":0");
  }
  // These come first so that they get their names, and are connected afterwards.
  const int first_result = graph_.node_size();
  for (size_t i = 0; i < function.results.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(
        const std::string name,
        AddNode(result_names[i], "Identity", {}, {{"T", function.results[i].info().dtype}}));
    written.results.push_back(name + ":0");
  }
  RUNNEL_RETURN_IF_ERROR(body.WriteNodes());
  for (int i = 0; i < std::ssize(function.results); ++i) {
    proto::NodeDef& result = *graph_.mutable_node(first_result + i);
    result.add_input(body.NameOf(function.results[i]));
    for (const std::string& target : body.Targets()) result.add_input("^" + target);
  }
  const auto results = graph_.mutable_node()->pointer_begin() + first_result;
  std::rotate(results, results + std::ssize(function.results),
              graph_.mutable_node()->pointer_end());
  return written;
}

Status GraphWriter::AddAsItIs(const std::shared_ptr<const Graph>& graph) {
  constexpr int64_t kLargestConstant = 256;
  std::vector<std::string> names;
  for (const Node* node : graph->nodes()) {
    std::vector<std::string> inputs;
    inputs.reserve(node->inputs.size() + node->control_inputs.size());
    for (const auto [source, index] : node->inputs)
      inputs.push_back(index == 0 ? names[source->id]
                                  : absl::StrCat(names[source->id], ":", index));
    for (const Node* control : node->control_inputs) inputs.push_back("^" + names[control->id]);
    Attrs attrs = node->def->attrs;
    if (node->is_constant() && node->outputs[0].shape.num_elements() > kLargestConstant)
      attrs = {{"dtype", node->outputs[0].dtype}};
    std::vector<Shape> shapes(node->outputs.size());
    std::ranges::transform(node->outputs, shapes.begin(), &ValueInfo::shape);
    attrs.Set("_output_shapes", shapes);
    RUNNEL_ASSIGN_OR_RETURN(names.emplace_back(),
                            AddNode(node->name(), node->op().name, inputs, attrs));
  }
  return OkStatus();
}

StatusOr<std::string> GraphWriter::AddToLibrary(const FunctionPtr& function) {
  const auto [known, is_new] =
      functions_.emplace(function, absl::StrCat("runnel_function_", functions_.size()));
  if (!is_new) return known->second;
  proto::FunctionDef& message = *graph_.mutable_library()->add_function();
  proto::FunctionDef::Signature& signature = *message.mutable_signature();
  signature.set_name(known->second);
  signature.set_is_stateful(std::ranges::any_of(
      function->graph->nodes(), [](const Node* node) { return node->effects.any(); }));
  if (dialect_ == Dialect::kVerbatim) WriteInputShapes(*function, message);
  NameClaimer names;
  BodyWriter body(*this, *function, *message.mutable_node_def(), names);
  const auto declare = [](proto::FunctionDef::Argument& argument, const std::string& name,
                          Endpoint value) {
    argument.set_name(name);
    argument.set_type(TypeOf(value));
  };
  const auto bind = [](proto::FunctionDef::Return& entry, const std::string& key,
                       const std::string& value) {
    entry.set_key(key);
    entry.set_value(value);
  };
  for (size_t i = 0; i < function->arguments.size(); ++i) {
    const std::string name = names.Claim(absl::StrCat("argument_", i));
    declare(*signature.add_input_arg(), name, function->arguments[i]);
    body.NameArgument(i, name);
  }
  RUNNEL_RETURN_IF_ERROR(body.WriteNodes());
  for (size_t i = 0; i < function->results.size(); ++i) {
    const std::string name = names.Claim(absl::StrCat("result_", i));
    declare(*signature.add_output_arg(), name, function->results[i]);
    bind(*message.add_ret(), name, body.NameOf(function->results[i]));
  }
  for (const std::string& target : body.Targets()) {
    signature.add_control_output(target);
    bind(*message.add_control_ret(), target, target);
  }
  return known->second;
}

StatusOr<std::string> SerializeFunction(const FunctionBody& function) {
  proto::GraphDef graph;
  GraphWriter writer(graph, Dialect::kVerbatim);
  RUNNEL_RETURN_IF_ERROR(
      writer.AddToLibrary(std::make_shared<const FunctionBody>(function)).status());
  if (graph.ByteSizeLong() > kMaxMessageBytes)
    return ResourceExhausted("a graph for a server may have 2 GiB of constants; feed the rest");
  return graph.SerializeAsString();
}

}  // namespace runnel
