#include "runnel/c/graph.h"

#include <algorithm>

#include <absl/strings/strip.h>

#include "runnel/c/status.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/runtime/plugins/plugin_loader.h"

struct TF_ImportGraphDefOptions {
  std::string prefix;
  std::vector<std::pair<std::string, int>> outputs;
  std::vector<std::string> operations;
};

struct TF_ImportGraphDefResults {
  std::vector<TF_Output> outputs;
  std::vector<TF_Operation*> operations;
};

namespace runnel::c {
namespace {

using Operations = std::map<std::string, TF_Operation*>;
using Functions = std::unordered_map<std::string_view, const proto::FunctionDef*>;

// The index that asks for a node, with or without outputs.
constexpr int kWholeNode = -1;

// The functions of both libraries. Those that the first has already are removed from the second.
StatusOr<Functions> Combine(const proto::GraphDef::Library& known,
                            proto::GraphDef::Library& added) {
  Functions functions;
  for (const proto::FunctionDef& each : known.function())
    functions[each.signature().name()] = &each;
  auto& candidates = *added.mutable_function();
  int kept = 0;
  for (int i = 0; i < candidates.size(); ++i) {
    const proto::FunctionDef& each = candidates[i];
    const auto [other, is_new] = functions.emplace(each.signature().name(), &each);
    if (is_new) {
      candidates.SwapElements(i, kept++);
    } else if (other->second->SerializeAsString() != each.SerializeAsString()) {
      return InvalidArgument("the graph has another function named '", other->first, "'");
    }
  }
  candidates.DeleteSubrange(kept, candidates.size() - kept);
  return functions;
}

void Describe(const Functions& functions, TF_Operation& oper) {
  int64_t count = 0;
  if (const StatusOr<const OpDef*> op = FindOp(oper.node->op()); op.ok()) {
    oper.op = *op;
    for (const ArgDef& arg : oper.op->outputs) count += SizeOfArg(oper, arg);
  } else if (const auto called = functions.find(oper.node->op()); called != functions.end()) {
    oper.function = called->second;
    count = oper.function->signature().output_arg_size();
  } else if (const proto::AttrValue* shapes = FindAttr(*oper.node, "_output_shapes")) {
    count = shapes->list().shape_size();
  }
  oper.num_outputs = static_cast<int>(std::min(count, kMaxListSize));
}

// Of an op that Runnel lacks, only its uses tell which outputs it has.
StatusOr<TF_Output> Find(const Operations& operations, std::string_view name, int index) {
  const auto found = operations.find(std::string(name));
  if (found == operations.end()) return InvalidArgument("there is no node named '", name, "'");
  TF_Operation& oper = *found->second;
  if (oper.op == nullptr && oper.function == nullptr && index < kMaxListSize)
    oper.num_outputs = std::max(oper.num_outputs, index + 1);
  if (index >= kWholeNode && index < oper.num_outputs) return TF_Output{&oper, index};
  return InvalidArgument("'", name, "' has no output ", index);
}

Status Connect(const Operations& operations, TF_Operation& oper) {
  for (std::string_view input : oper.node->input()) {
    if (absl::ConsumePrefix(&input, "^")) {
      RUNNEL_ASSIGN_OR_RETURN(const TF_Output source, Find(operations, input, kWholeNode));
      oper.control_inputs.push_back(source.oper);
      source.oper->control_outputs.push_back(&oper);
      continue;
    }
    const auto [name, index] = SplitValueName(input);
    RUNNEL_ASSIGN_OR_RETURN(const TF_Output source, Find(operations, name, index));
    source.oper->consumers.push_back({index, {&oper, static_cast<int>(oper.inputs.size())}});
    oper.inputs.push_back(source);
  }
  return OkStatus();
}

void AddPrefix(const std::string& prefix, proto::NodeDef& node) {
  node.mutable_name()->insert(0, prefix);
  for (std::string& input : *node.mutable_input())
    input.insert(input.starts_with('^') ? 1 : 0, prefix);
  for (proto::NodeDef::Attr& attr : *node.mutable_attr()) {
    if (attr.key() == "frame_name") attr.mutable_value()->mutable_s()->insert(0, prefix);
    if (attr.key() != "_class") continue;
    for (std::string& other : *attr.mutable_value()->mutable_list()->mutable_s()) {
      if (constexpr std::string_view kMark = "loc:@"; other.starts_with(kMark))
        other.insert(kMark.size(), prefix);
    }
  }
}

// Without a value unless the node is a large constant whose bytes can be used where they lie.
Tensor SharedConstant(const proto::NodeDef& node, const std::shared_ptr<void>& keeper) {
  constexpr int64_t kLeastBytes = 1024;
  const proto::AttrValue* const value = FindAttr(node, "value");
  if (node.op() != "Const" || !node.input().empty() || value == nullptr) return {};
  const std::string& bytes = value->tensor().tensor_content();
  const DType dtype = DTypeFromProto(value->tensor().dtype());
  const StatusOr<Shape> shape = ShapeFromProto(value->tensor().tensor_shape());
  if (std::ssize(bytes) < kLeastBytes || !(IsFloating(dtype) || IsInteger(dtype)) || !shape.ok() ||
      shape->num_elements() * SizeOf(dtype) != std::ssize(bytes))
    return {};
  return AdoptTensor(dtype, *shape, const_cast<char*>(bytes.data()), keeper);
}

// Without moving any of them in memory.
template <typename T>
void MoveAll(google::protobuf::RepeatedPtrField<T>& from,
             google::protobuf::RepeatedPtrField<T>& to) {
  std::vector<T*> items(from.size());
  from.ExtractSubrange(0, from.size(), items.data());
  for (T* item : items) to.AddAllocated(item);
}

StatusOr<TF_ImportGraphDefResults> ImportBytes(GraphState& graph, const TF_Buffer* bytes,
                                               const TF_ImportGraphDefOptions* given) {
  const TF_ImportGraphDefOptions options = given == nullptr ? TF_ImportGraphDefOptions() : *given;
  proto::GraphDef added;
  if (const Status parsed = ParseBinaryMessage(BytesOf(bytes), added); !parsed.ok()) {
    return NameFormatOfBytes(InvalidArgument(parsed.message()), BytesOf(bytes), "a GraphDef");
  }
  std::vector<std::pair<std::string, int>> wanted = options.outputs;
  for (const std::string& name : options.operations) wanted.emplace_back(name, kWholeNode);
  RUNNEL_ASSIGN_OR_RETURN(const Operations operations,
                          graph.Import(std::move(added), options.prefix, wanted));
  TF_ImportGraphDefResults results;
  for (const auto& [name, index] : options.outputs)
    results.outputs.push_back({operations.at(name), index});
  for (const std::string& name : options.operations)
    results.operations.push_back(operations.at(name));
  return results;
}

}  // namespace

StatusOr<Operations> GraphState::Import(proto::GraphDef added, const std::string& prefix,
                                        const std::vector<std::pair<std::string, int>>& must_have) {
  RUNNEL_RETURN_IF_ERROR(LoadPluginsFromEnvironment());
  const std::string scope = prefix.empty() || prefix.ends_with('/') ? prefix : prefix + "/";
  const std::lock_guard lock(mutex);
  proto::GraphDef::Library& library = *added.mutable_library();
  RUNNEL_ASSIGN_OR_RETURN(const Functions functions, Combine(message->library(), library));
  std::vector<std::unique_ptr<TF_Operation>> made;
  Operations named;
  for (const proto::NodeDef& node : added.node()) {
    TF_Operation& oper = *made.emplace_back(std::make_unique<TF_Operation>());
    oper.graph = this;
    oper.node = &node;
    Describe(functions, oper);
    if (!named.emplace(node.name(), &oper).second || by_name.contains(scope + node.name()))
      return InvalidArgument("two nodes would be named '", scope, node.name(), "'");
  }
  for (const std::unique_ptr<TF_Operation>& oper : made) {
    const Status connected = Connect(named, *oper);
    if (!connected.ok()) return connected.WithContext("node '" + oper->node->name() + "'");
  }
  for (const auto& [name, index] : must_have)
    RUNNEL_RETURN_IF_ERROR(Find(named, name, index).status());

  if (operations.empty() || added.versions().producer() < message->versions().producer())
    *message->mutable_versions() = added.versions();
  for (proto::NodeDef& node : *added.mutable_node()) {
    if (!scope.empty()) AddPrefix(scope, node);
    if (Tensor value = SharedConstant(node, message); value.has_value())
      constants[node.name()] = std::move(value);
  }
  MoveAll(*added.mutable_node(), *message->mutable_node());
  MoveAll(*library.mutable_function(), *message->mutable_library()->mutable_function());
  message->mutable_library()->MergeFrom(library);
  for (std::unique_ptr<TF_Operation>& oper : made) {
    by_name[oper->node->name()] = oper.get();
    operations.push_back(std::move(oper));
  }
  shapes.clear();
  has_shapes = false;
  return named;
}

StatusOr<SourceModule> GraphState::Read(Selection selection) const {
  selection.replaced = constants;
  return ReadGraph(*message, selection);
}

Status CheckOperation(const GraphState& graph, const TF_Operation* oper) {
  if (oper == nullptr) {
    return InvalidArgument(
        "an operation is null, as TF_GraphOperationByName gives for a name that the graph lacks");
  }
  if (oper->graph == &graph) return OkStatus();
  return InvalidArgument("'", oper->node->name(), "' belongs to another graph");
}

Status CheckOutput(const GraphState& graph, TF_Output output) {
  const auto& [oper, index] = output;
  RUNNEL_RETURN_IF_ERROR(CheckOperation(graph, oper));
  const bool is_known = oper->op != nullptr || oper->function != nullptr;
  if (index >= 0 && index < (is_known ? oper->num_outputs : kMaxListSize)) return OkStatus();
  return OutOfRange("'", oper->node->name(), "' has no output ", index);
}

}  // namespace runnel::c

namespace c = runnel::c;

TF_Graph* TF_NewGraph() { return new TF_Graph{std::make_shared<c::GraphState>()}; }
void TF_DeleteGraph(TF_Graph* graph) { delete graph; }

TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name) {
  return c::ReportOr<TF_Operation*>(nullptr, nullptr, [&]() -> runnel::StatusOr<TF_Operation*> {
    const std::lock_guard lock(graph->state->mutex);
    const auto found = graph->state->by_name.find(name == nullptr ? "" : name);
    return found == graph->state->by_name.end() ? nullptr : found->second;
  });
}

TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position) {
  return c::ReportOr<TF_Operation*>(nullptr, nullptr, [&]() -> runnel::StatusOr<TF_Operation*> {
    const std::lock_guard lock(graph->state->mutex);
    const auto& operations = graph->state->operations;
    return *position < operations.size() ? operations[(*position)++].get() : nullptr;
  });
}

int TF_GraphNumFunctions(TF_Graph* graph) {
  return c::ReportOr(0, nullptr, [&]() -> runnel::StatusOr<int> {
    const std::lock_guard lock(graph->state->mutex);
    return graph->state->message->library().function_size();
  });
}

void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status) {
  c::Report(status, [&] {
    const std::lock_guard lock(graph->state->mutex);
    return c::Serialize(*graph->state->message, graph_def);
  });
}

void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status) {
  c::Report(status, [&] {
    const std::lock_guard lock(graph->state->mutex);
    return c::Serialize(graph->state->message->versions(), version_def);
  });
}

TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions() { return new TF_ImportGraphDefOptions; }
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options) { delete options; }

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* options, const char* prefix) {
  options->prefix = prefix;
}

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* options, const char* name,
                                             int index) {
  options->outputs.emplace_back(name, index);
}

void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* options,
                                                const char* name) {
  options->operations.emplace_back(name);
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options) {
  return static_cast<int>(options->outputs.size());
}

int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options) {
  return static_cast<int>(options->operations.size());
}

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                            const TF_ImportGraphDefOptions* options, TF_Status* status) {
  c::Report(status, [&] { return c::ImportBytes(*graph->state, graph_def, options).status(); });
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options,
                                             TF_Output* outputs, int num_outputs,
                                             TF_Status* status) {
  c::Report(status, [&]() -> runnel::Status {
    if (num_outputs != (options == nullptr ? 0 : std::ssize(options->outputs)))
      return runnel::InvalidArgument("the options do not ask for ", num_outputs, " outputs");
    RUNNEL_ASSIGN_OR_RETURN(const auto results, c::ImportBytes(*graph->state, graph_def, options));
    std::ranges::copy(results.outputs, outputs);
    return runnel::OkStatus();
  });
}

TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(TF_Graph* graph,
                                                            const TF_Buffer* graph_def,
                                                            const TF_ImportGraphDefOptions* options,
                                                            TF_Status* status) {
  using Results = TF_ImportGraphDefResults;
  return c::ReportOr<Results*>(nullptr, status, [&]() -> runnel::StatusOr<Results*> {
    RUNNEL_ASSIGN_OR_RETURN(Results results, c::ImportBytes(*graph->state, graph_def, options));
    return new Results(std::move(results));
  });
}

void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* num_outputs,
                                           TF_Output** outputs) {
  *num_outputs = static_cast<int>(results->outputs.size());
  *outputs = results->outputs.data();
}

void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults* results, int* num_opers,
                                              TF_Operation*** opers) {
  *num_opers = static_cast<int>(results->operations.size());
  *opers = results->operations.data();
}

void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results) { delete results; }
