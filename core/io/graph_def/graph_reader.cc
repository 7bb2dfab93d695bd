#include "runnel/core/io/graph_def/graph_reader.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/graph_def/dialect.h"
#include "runnel/core/io/graph_def/source_ops.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/tensor_proto.h"

namespace runnel {
namespace {

// The most memory that a graph's constants may take beyond their bytes in the file.
constexpr int64_t kMaxRepeatedBytes = int64_t{1} << 30;
// Up to this version of the format, a placeholder with a scalar's shape took any.
constexpr int kLastVersionWithoutScalars = 21;

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeDef>;

// What the readers of one file's functions share.
struct Reading {
  Dialect dialect = Dialect::kTensorFlow;
  absl::flat_hash_map<std::string_view, const proto::FunctionDef*> library;
  std::vector<std::string> called;
  SourceModule module;
  int64_t spare_bytes = kMaxRepeatedBytes;
  int version = 0;
  // The functions that TensorFlow 1 gave gradients of their own.
  std::set<std::string_view> with_gradients;
  std::string gradients_obstacle;
};

// Attributes that have their defaults may have been stripped from the file.
std::string ResourceOf(const proto::NodeDef& message) {
  const proto::AttrValue* const shared = FindAttr(message, "shared_name");
  if (shared != nullptr && !shared->s().empty()) return shared->s();
  const StatusOr<const OpDef*> op = FindOp(message.op());
  const bool names_one = shared != nullptr || FindAttr(message, "key_dtype") != nullptr ||
                         (op.ok() && (*op)->FindAttr("shared_name") != nullptr);
  return names_one ? message.name() : "";
}

// Null for an op that a file's node cannot have. The values of the compiler's own ops refer to its
// data by numbers that nothing checks.
const OpDef* KnownOp(std::string_view name) {
  const StatusOr<const OpDef*> op = FindOp(name);
  if (!op.ok() || name == kArgumentOp) return nullptr;
  return (*op)->Has(OpTrait::kCompilerOnly) && !(*op)->outputs.empty() ? nullptr : *op;
}

StatusOr<const OpDef*> VerbatimOp(std::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const OpDef* op, FindOp(name));
  if (op->Has(OpTrait::kCompilerOnly) || op->Has(OpTrait::kFed) || op->Has(OpTrait::kLegacy))
    return InvalidArgument("a function for a server cannot hold the op ", op->name);
  return op;
}

bool MustRun(const OpDef* op) {
  return op != nullptr &&
         (op->Has(OpTrait::kSideEffect) || std::ranges::any_of(op->inputs, &ArgDef::is_written));
}

// The type of the `index`th of the inputs or outputs, if the node's attributes tell it.
std::optional<DType> TypeAmong(const std::vector<ArgDef>& args, const SourceNode& node, int index) {
  const StatusOr<Attrs> attrs = KnownOp(node.op)->CompleteAttrs(node.attrs);
  for (const ArgDef& arg : args) {
    const StatusOr<int> size =
        CatchExceptions([&]() -> StatusOr<int> { return arg.Size(node.attrs); });
    if (!size.ok()) return std::nullopt;
    if (index < *size) {
      const StatusOr<DType> dtype = CatchExceptions(
          [&]() -> StatusOr<DType> { return arg.TypeAt(attrs.ok() ? *attrs : node.attrs, index); });
      return dtype.ok() ? std::optional(*dtype) : std::nullopt;
    }
    index -= *size;
  }
  return std::nullopt;
}

// Reads nodes as they turn out to be needed.
class NodeReader {
 public:
  NodeReader(const Nodes& messages, Reading& reading) : messages_(messages), reading_(reading) {}

  StatusOr<SourceFunction> ReadMain(const Selection& selection) && {
    RUNNEL_RETURN_IF_ERROR(IndexNames());
    replaced_ = &selection.replaced;
    for (const std::string& name : selection.fed) {
      RUNNEL_ASSIGN_OR_RETURN(const SourceEdge value, FindForUser(name));
      fed_.insert(value);
    }
    for (const std::string& name : selection.wanted) {
      RUNNEL_ASSIGN_OR_RETURN(const SourceEdge value, FindForUser(name));
      Need(value);
    }
    for (int id = 0; id < messages_.size() && selection.wanted.empty(); ++id) Need(id);
    RUNNEL_RETURN_IF_ERROR(ReadPending());
    AddFedValues();
    return std::move(function_);
  }

  StatusOr<SourceFunction> ReadFunction(const proto::FunctionDef& message) && {
    in_function_ = true;
    RUNNEL_RETURN_IF_ERROR(IndexNames());
    for (const proto::FunctionDef::Argument& argument : message.signature().input_arg()) {
      const int id = function_.Add({.name = argument.name(), .op = std::string(kArgumentOp)});
      if (IsValid(DTypeFromProto(argument.type())))
        function_.nodes[id].attrs.Set("T", DTypeFromProto(argument.type()));
      function_.arguments.push_back(id);
      arguments_[argument.name()] = id;
    }
    if (is_verbatim()) RUNNEL_RETURN_IF_ERROR(ReadInputShapes(message));
    absl::flat_hash_map<std::string_view, std::string_view> returned;
    for (const proto::FunctionDef::Return& entry : message.ret())
      returned[entry.key()] = entry.value();
    for (const proto::FunctionDef::Argument& result : message.signature().output_arg()) {
      if (!returned.contains(result.name()))
        return InvalidArgument("it does not return its output '", result.name(), "'");
      RUNNEL_ASSIGN_OR_RETURN(function_.results.emplace_back(), Resolve(returned[result.name()]));
    }
    for (const proto::FunctionDef::Return& entry : message.control_ret()) {
      RUNNEL_ASSIGN_OR_RETURN(function_.targets.emplace_back(), ResolveControl(entry.value()));
    }
    for (int id = 0; id < messages_.size(); ++id) {
      if (is_verbatim() || MustRun(KnownOp(messages_[id].op()))) Need(id);
    }
    RUNNEL_RETURN_IF_ERROR(ReadPending());
    return std::move(function_);
  }

 private:
  bool is_verbatim() const { return reading_.dialect == Dialect::kVerbatim; }

  Status ReadInputShapes(const proto::FunctionDef& message) {
    const auto attr =
        std::ranges::find(message.attr(), kInputShapesAttr, &proto::NodeDef::Attr::key);
    if (attr == message.attr().end() ||
        attr->value().list().shape_size() != std::ssize(function_.arguments))
      return InvalidArgument("it must give the shape of each argument");
    for (int i = 0; i < std::ssize(function_.arguments); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeFromProto(attr->value().list().shape(i)));
      function_.nodes[function_.arguments[i]].attrs.Set("shape", shape);
    }
    return OkStatus();
  }

  // Until it is needed, a node counts as removed.
  Status IndexNames() {
    for (const proto::NodeDef& message : messages_) {
      const int id = function_.Add({.name = message.name(),
                                    .op = std::string(kRemovedOp),
                                    .position = static_cast<int>(ids_.size())});
      if (!ids_.emplace(message.name(), id).second)
        return InvalidArgument("two nodes are named '", message.name(), "'");
    }
    has_attrs_.resize(ids_.size());
    return OkStatus();
  }

  // A wrong name is answered with the graph's ends: what is fed, and what nothing uses.
  StatusOr<SourceEdge> FindForUser(std::string_view name) {
    const auto [node, index] = SplitValueName(name);
    if (const auto found = ids_.find(node); found != ids_.end() && index < kMaxListSize)
      return SourceEdge{found->second, index};
    std::set<std::string_view> used;
    for (const proto::NodeDef& message : messages_) {
      for (const std::string& input : message.input())
        used.insert(SplitValueName(absl::StripPrefix(input, "^")).first);
    }
    const auto list = [&](const auto& is_listed) {
      constexpr size_t kMaxListed = 20;
      std::vector<std::string_view> names;
      for (const proto::NodeDef& message : messages_) {
        if (is_listed(message) && names.size() <= kMaxListed)
          names.emplace_back(names.size() < kMaxListed ? message.name() : std::string_view("..."));
      }
      return names.empty() ? "none" : absl::StrJoin(names, ", ");
    };
    return NotFound("the graph has no node named '", node,
                    "'; its placeholders are: ", list([](const proto::NodeDef& each) {
                      return IsPlaceholderOp(each.op()) || IsPlaceholderWithDefaultOp(each.op());
                    }),
                    "; and the nodes that it ends in: ",
                    list([&](const proto::NodeDef& each) { return !used.contains(each.name()); }));
  }

  void Need(int id) {
    if (function_.nodes[id].op != kRemovedOp) return;
    function_.nodes[id].op = messages_[id].op() == kRemovedOp ? "" : messages_[id].op();
    pending_.push_back(id);
  }

  void Need(SourceEdge value) {
    if (!fed_.contains(value) || IsPlaceholderOp(messages_[value.node].op())) Need(value.node);
  }

  StatusOr<int> Find(std::string_view name) const {
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
    return InvalidArgument("it refers to the node '", name, "', which does not exist");
  }

  StatusOr<int> ResolveControl(std::string_view name) {
    if (const auto argument = arguments_.find(name); argument != arguments_.end())
      return argument->second;
    RUNNEL_ASSIGN_OR_RETURN(const int id, Find(name));
    Need(id);
    return id;
  }

  StatusOr<SourceEdge> Resolve(std::string_view name) {
    const auto [front, index] = SplitValueName(name);
    if (const auto argument = arguments_.find(front); argument != arguments_.end())
      return SourceEdge{argument->second, index};
    const size_t colon = in_function_ ? front.rfind(':') : std::string_view::npos;
    RUNNEL_ASSIGN_OR_RETURN(const int id, Find(front.substr(0, colon)));
    Need(SourceEdge{id, index});
    const OpDef* op = colon == std::string_view::npos ? nullptr : KnownOp(messages_[id].op());
    if (op == nullptr) return SourceEdge{id, index};
    // Outputs are numbered through the op's lists, whose sizes are in the attributes.
    int64_t first = 0;
    for (const ArgDef& arg : op->outputs) {
      if (arg.name == front.substr(colon + 1))
        return SourceEdge{id, static_cast<int>(std::min(first + index, kMaxListSize))};
      if (arg.is_list()) RUNNEL_RETURN_IF_ERROR(ReadAttrsOnce(id, *op));
      const Attrs& attrs = function_.nodes[id].attrs;
      if (!arg.is_list() || attrs.Find(arg.number_attr + arg.type_list_attr))
        first += arg.Size(attrs);
    }
    return InvalidArgument("it refers to '", name, "', but ", op->name, " has no such output");
  }

  Status ReadAttrsOnce(int id, const OpDef& op) {
    if (has_attrs_[id]) return OkStatus();
    has_attrs_[id] = true;
    return ReadAttrs(messages_[id], op, function_.nodes[id], reading_.spare_bytes);
  }

  // Even where a RestoreV2 has a type that Runnel lacks, its other outputs may be all that is
  // needed.
  static void ReadRestoredTypes(const proto::NodeDef& message, SourceNode& node) {
    const proto::AttrValue* const types = FindAttr(message, "dtypes");
    if (types == nullptr) return;
    std::vector<DType> dtypes;
    for (const int type : types->list().type()) dtypes.push_back(DTypeFromProto(type));
    node.attrs.Set("dtypes", dtypes);
  }

  Status ReadCustomGradient(const proto::NodeDef& message, SourceNode& node) {
    const auto called = node.functions.find("f");
    if (called != node.functions.end() && reading_.with_gradients.contains(called->second.at(0)))
      node.lost_gradient = "its function has a gradient of its own, in TensorFlow 1's form";
    // Calls are marked with the gradient that they would have in any case.
    const proto::AttrValue* const name = FindAttr(message, kGradientNameAttr);
    if (name == nullptr || name->s().starts_with("PartitionedCall")) return OkStatus();

    proto::NodeDef own;
    for (const proto::NodeDef::Attr& attr : message.attr()) {
      if (!attr.key().starts_with(kGradientAttrPrefix)) continue;
      (*own.add_attr() = attr).set_key(attr.key().substr(kGradientAttrPrefix.size()));
    }
    if (!MayHaveCustomGradient(node.op) || own.attr().empty() ||
        !reading_.gradients_obstacle.empty()) {
      node.lost_gradient = absl::StrCat(
          "the model gives it the gradient '", name->s(), "', but ",
          own.attr().empty() ? "the file lacks that, or a value that it uses is out of reach"
                             : reading_.gradients_obstacle);
      return OkStatus();
    }
    node.op = kCustomGradientOp;
    node.attrs = {};
    return ReadAttrs(own, *KnownOp(node.op), node, reading_.spare_bytes);
  }

  Status ReadVerbatimOp(int id) {
    RUNNEL_ASSIGN_OR_RETURN(const OpDef* op, VerbatimOp(messages_[id].op()));
    if (const proto::AttrValue* name = FindAttr(messages_[id], kOriginalNameAttr))
      function_.nodes[id].name = name->s();
    return ReadAttrsOnce(id, *op);
  }

  Status ReadTensorFlowOp(int id) {
    const proto::NodeDef& message = messages_[id];
    SourceNode& node = function_.nodes[id];
    if (const OpDef* op = KnownOp(node.op)) {
      RUNNEL_RETURN_IF_ERROR(ReadAttrsOnce(id, *op));
    } else if (reading_.library.contains(node.op)) {
      node.functions["f"] = {std::exchange(node.op, "StatefulPartitionedCall")};
    } else {
      node.unsupported.insert(message.op());
    }
    node.resource = ResourceOf(message);
    if (IsRestoreOp(node.op) && !node.unsupported.empty()) ReadRestoredTypes(message, node);
    RUNNEL_RETURN_IF_ERROR(ReadCustomGradient(message, node));
    if (IsPlaceholderOp(node.op) && reading_.version <= kLastVersionWithoutScalars &&
        node.attrs.Find("shape") && node.attrs.Get<Shape>("shape").rank() == 0) {
      node.attrs.Set("shape", Shape::UnknownRank());
    }
    return OkStatus();
  }

  Status ReadNode(int id) {
    const proto::NodeDef& message = messages_[id];
    SourceNode& node = function_.nodes[id];
    if (replaced_ != nullptr && replaced_->contains(node.name)) {
      const Tensor& value = replaced_->at(node.name);
      node.op = "Const";
      node.attrs = {{"value", value}, {"dtype", value.dtype()}};
      return OkStatus();
    }
    RUNNEL_RETURN_IF_ERROR(is_verbatim() ? ReadVerbatimOp(id) : ReadTensorFlowOp(id));
    for (const auto& [attr, names] : node.functions)
      reading_.called.insert(reading_.called.end(), names.begin(), names.end());
    for (const std::string_view input : message.input()) {
      const Status resolved = [&]() -> Status {
        if (input.starts_with('^')) {
          RUNNEL_ASSIGN_OR_RETURN(node.controls.emplace_back(), ResolveControl(input.substr(1)));
        } else {
          RUNNEL_ASSIGN_OR_RETURN(node.inputs.emplace_back(), Resolve(input));
        }
        return OkStatus();
      }();
      if (!resolved.ok()) return resolved.WithContext(absl::StrCat("node '", node.name, "'"));
    }
    return OkStatus();
  }

  Status ReadPending() {
    while (!pending_.empty()) {
      const int id = pending_.back();
      pending_.pop_back();
      RUNNEL_RETURN_IF_ERROR(ReadNode(id));
    }
    return OkStatus();
  }

  // From an op that takes it, or else from the one that gives it.
  DType TypeOfFed(SourceEdge value) {
    for (const SourceNode& user : function_.nodes) {
      const auto input = std::ranges::find(user.inputs, value);
      if (input == user.inputs.end() || KnownOp(user.op) == nullptr) continue;
      if (const auto dtype = TypeAmong(KnownOp(user.op)->inputs, user,
                                       static_cast<int>(input - user.inputs.begin())))
        return *dtype;
    }
    const SourceNode giver = AttrsOfGiver(value);
    if (giver.op.empty()) return DType::kFloat;
    return TypeAmong(KnownOp(giver.op)->outputs, giver, value.index).value_or(DType::kFloat);
  }

  // The node that a fed value would have come from. Its op is empty if it cannot be read.
  SourceNode AttrsOfGiver(SourceEdge value) {
    SourceNode giver = {.name = "", .op = messages_[value.node].op()};
    const OpDef* op = KnownOp(giver.op);
    if (op == nullptr || !ReadAttrs(messages_[value.node], *op, giver, reading_.spare_bytes).ok())
      giver.op.clear();
    return giver;
  }

  // A node that is fed, and not otherwise needed, only hands on placeholders.
  void AddFedValues() {
    std::map<int, SourceNode> stand_ins;
    for (const SourceEdge value : fed_) {
      const SourceNode node = function_.nodes[value.node];
      if (node.op != kRemovedOp) continue;
      Attrs attrs = {{"dtype", TypeOfFed(value)}};
      if (IsPlaceholderWithDefaultOp(messages_[value.node].op())) {
        const SourceNode giver = AttrsOfGiver(value);
        if (const AttrValue* shape = giver.attrs.Find("shape")) attrs.Set("shape", *shape);
      }
      const int placeholder = function_.Add({.name = absl::StrCat(node.name, "/_fed_", value.index),
                                             .op = "Placeholder",
                                             .attrs = attrs});
      stand_ins.try_emplace(value.node, SourceNode{node.name, "IdentityN"})
          .first->second.inputs.resize(value.index + 1, {placeholder, 0});
    }
    for (auto& [id, node] : stand_ins) function_.nodes[id] = std::move(node);
  }

  const Nodes& messages_;
  Reading& reading_;
  bool in_function_ = false;
  const std::map<std::string, Tensor>* replaced_ = nullptr;
  SourceFunction function_;
  absl::flat_hash_map<std::string_view, int> ids_;
  absl::flat_hash_map<std::string_view, int> arguments_;
  std::vector<bool> has_attrs_;
  std::set<SourceEdge> fed_;
  std::vector<int> pending_;
};

void IndexLibrary(const proto::GraphDef& graph, Reading& reading) {
  for (const proto::FunctionDef& function : graph.library().function())
    reading.library[function.signature().name()] = &function;
}

// Those that the nodes so far call, and in turn those that these do.
Status ReadCalledFunctions(Reading& reading) {
  while (!reading.called.empty()) {
    const std::string name = std::move(reading.called.back());
    reading.called.pop_back();
    if (reading.module.library.contains(name)) continue;
    const auto found = reading.library.find(name);
    if (found == reading.library.end())
      return InvalidArgument("the function '", name, "' is called, but is not in the library");
    StatusOr<SourceFunction> function =
        NodeReader(found->second->node_def(), reading).ReadFunction(*found->second);
    RUNNEL_RETURN_IF_ERROR(function.status().WithContext(absl::StrCat("function '", name, "'")));
    reading.module.library.emplace(name, std::move(*function));
  }
  return OkStatus();
}

}  // namespace

std::pair<std::string_view, int> SplitValueName(std::string_view name) {
  const size_t colon = name.rfind(':');
  int index = 0;
  if (colon == std::string_view::npos || !absl::SimpleAtoi(name.substr(colon + 1), &index) ||
      index < 0)
    return {name, 0};
  return {name.substr(0, colon), index};
}

StatusOr<SourceModule> ReadGraph(const proto::GraphDef& graph, const Selection& selection) {
  if (graph.node().empty())
    return InvalidArgument("it has no nodes: it is empty, or is not a GraphDef");
  Reading reading;
  reading.version = graph.versions().producer();
  reading.gradients_obstacle = selection.gradients_obstacle;
  for (const auto& gradient : graph.library().gradient())
    reading.with_gradients.insert(gradient.function_name());
  IndexLibrary(graph, reading);
  RUNNEL_ASSIGN_OR_RETURN(reading.module.main,
                          NodeReader(graph.node(), reading).ReadMain(selection));
  RUNNEL_RETURN_IF_ERROR(ReadCalledFunctions(reading));
  return std::move(reading.module);
}

StatusOr<SourceModule> ParseGraph(std::string_view bytes, const Selection& selection) {
  // A binary node's op always comes after the byte 0x12.
  const bool is_text = std::ranges::none_of(
      bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return InvalidArgument("it is text in UTF-16; save it as UTF-8");
  proto::GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(is_text ? ParseTextMessage(bytes, graph)
                                 : ParseBinaryMessage(bytes, graph));
  return ReadGraph(graph, selection);
}

StatusOr<SourceModule> ParseVerbatimGraph(std::string_view bytes) {
  proto::GraphDef graph;
  RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(bytes, graph).WithContext("the graph"));
  if (graph.library().function().empty()) return InvalidArgument("the graph has no function");
  Reading reading;
  reading.dialect = Dialect::kVerbatim;
  reading.spare_bytes = 0;  // Constants are written out in full.
  IndexLibrary(graph, reading);
  const proto::FunctionDef& first = graph.library().function(0);
  RUNNEL_ASSIGN_OR_RETURN(reading.module.main,
                          NodeReader(first.node_def(), reading).ReadFunction(first));
  RUNNEL_RETURN_IF_ERROR(ReadCalledFunctions(reading));
  return std::move(reading.module);
}

}  // namespace runnel
