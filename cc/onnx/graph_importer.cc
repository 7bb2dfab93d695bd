#include "runnel/cc/onnx/graph_importer.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/rematerialize.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {
namespace {

// Exporters need not name their nodes.
std::string_view LabelOf(const StoredNode& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

ElementType IfEmulated(ElementType type) {
  return TraitsOfElement(type)->is_emulated ? type : ElementType::kUndefined;
}

// Gives the type to round the outputs to, which is float if there is nothing to round.
DType WidenInputs(const Scope& s, std::vector<Value>& inputs) {
  DType first = DType::kInvalid;
  for (Value& input : inputs) {
    if (!IsFloating(input.output.dtype())) continue;
    if (first == DType::kInvalid) first = input.output.dtype();
    input.output = AtLeastFloat(s, input.output);
  }
  return SizeOf(first) == 2 ? first : DType::kFloat;
}

// Negative if there is no telling.
int LikelyRank(const Output& value) {
  const Operation& operation = value.operation();
  // PyTorch writes `x.squeeze(axis)` as an If on the size, which nearly always is 1.
  if (operation.type() == "If") {
    const FunctionPtr& branch = operation.attrs().Get<FunctionPtr>("then_branch");
    return branch->results[value.index()].info().shape.rank();
  }
  // A Squeeze without axes is seldom meant for a size that varies.
  if (operation.type() == "Squeeze" && operation.input(0).shape().has_rank()) {
    const Shape shape = operation.input(0).shape();
    return shape.rank() - static_cast<int>(std::ranges::count(shape.dims(), 1));
  }
  return -1;
}

Output WithLikelyRank(const Scope& s, const Output& value) {
  const int rank = !value.ok() || value.shape().has_rank() ? -1 : LikelyRank(value);
  if (rank < 0) return value;
  return ops::EnsureShape(s.WithName("guessed_rank"), value, Shape::OfRank(rank));
}

bool HasOpenRank(const Value& value) {
  return value.output.dtype() == DType::kVariant ? value.contents.shape == Shape::UnknownRank()
                                                 : !value.output.shape().has_rank();
}

}  // namespace

std::string NodeNameFor(std::string_view name) {
  constexpr size_t kLongest = 200;
  const auto first = std::ranges::find_if(name, absl::ascii_isalnum);
  std::string allowed(name.substr(first - name.begin(), kLongest));
  std::ranges::replace_if(
      allowed, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '/' && c != '-'; },
      '_');
  return allowed.empty() ? "value" : allowed;
}

GraphImporter::GraphImporter(const Scope& scope, ImportContext& context)
    : GraphImporter(scope, context.model.graph, context) {}

GraphImporter::GraphImporter(const Scope& scope, const StoredGraph& graph, ImportContext& context)
    : scope_(scope), graph_(graph), context_(context) {
  for (const StoredTensor& tensor : graph.initializers) initializers_[tensor.name] = &tensor;
  for (const auto* values : {&graph.declared, &graph.outputs, &graph.inputs}) {
    for (const NamedValue& value : *values) declared_.emplace(value.name, &value.type);
  }
}

void GraphImporter::Bind(std::string_view name, Value value) {
  values_[name] = std::move(value);
  bound_.insert(name);
}

Value GraphImporter::Find(std::string_view name) {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    const StoredTensor& stored = *found->second;
    return values_[stored.name] = {StoredConstant(scope_.WithName(NodeNameFor(name)), stored),
                                   IfEmulated(stored.type)};
  }
  if (outer_ != nullptr) {
    Value captured = outer_->Find(name);
    captured.output = Rematerialize(scope_, captured.output);
    return values_[name] = captured;
  }
  throw StatusError(NotFound("no node, input or initializer gives '", name, "'"));
}

void GraphImporter::ImportMainNodes(std::span<const StoredNode* const> nodes) {
  std::vector<bool> guesses(nodes.size());
  for (size_t next = 0; next < nodes.size();) {
    context_.guesses_ranks = guesses[next];
    const Status status = CatchExceptions([&] {
      ImportNodes(nodes.subspan(next, 1));
      return OkStatus();
    });
    if (status.ok()) {
      ++next;
      continue;
    }
    if (status.code() != StatusCode::kUnimplemented || guesses[next]) throw StatusError(status);
    // It may have needed a rank, so go back to where that was lost.
    for (const size_t first = MarkOpenRanks(nodes.first(next + 1), guesses); next > first;) {
      for (const std::string& name : nodes[--next]->outputs) {
        if (!bound_.contains(name)) values_.erase(name);
      }
    }
  }
}

// Marks the last node, and those that lead to it through values of unknown rank. Gives the index
// of the first node that it looked at.
size_t GraphImporter::MarkOpenRanks(std::span<const StoredNode* const> nodes,
                                    std::vector<bool>& marks) const {
  std::unordered_set<std::string_view> open;
  for (size_t i = nodes.size() - 1;; --i) {
    const size_t open_before = open.size();
    for (const std::string& name : nodes[i]->outputs) open.erase(name);
    if (i + 1 == nodes.size() || open.size() < open_before) {
      marks[i] = true;
      for (const std::string_view name : ValuesReadBy(*nodes[i])) {
        const auto found = values_.find(name);
        if (found != values_.end() && !bound_.contains(name) && HasOpenRank(found->second))
          open.insert(name);
      }
    }
    if (i == 0 || open.empty()) return i;
  }
}

void GraphImporter::ImportNodes(std::span<const StoredNode* const> nodes) {
  for (const StoredNode* node : nodes) {
    if (--context_.nodes_left < 0)
      throw StatusError(ResourceExhausted("it comes to more than ", kMaxNodes, " nodes"));
    const Scope s = scope_.NewSubScope(NodeNameFor(LabelOf(*node)));
    const StatusOr<std::vector<Value>> outputs =
        CatchExceptions([&]() -> StatusOr<std::vector<Value>> { return ImportNode(s, *node); });
    // What a translator throws often only follows from an op that failed before.
    Status status = s.TakeStatus();
    if (status.ok()) status = outputs.status();
    if (!status.ok()) {
      throw StatusError(
          status.WithContext(absl::StrCat("ONNX node '", LabelOf(*node), "' (", node->op, ")")));
    }
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      if (!node->outputs[i].empty()) values_.emplace(node->outputs[i], (*outputs)[i]);
    }
  }
}

std::vector<Value> GraphImporter::ImportNode(const Scope& scope, const StoredNode& node) {
  std::vector<Value> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Value() : Find(name));
  const StoredFunction* const function = context_.functions.Find(node);
  std::vector<Value> outputs = function != nullptr ? Inline(scope, node, *function, inputs)
                                                   : Translate(scope, node, std::move(inputs));
  outputs.resize(node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (outputs[i].output.empty()) Unsupported(absl::StrCat("its output ", i));
    if (!outputs[i].output.ok()) throw StatusError(outputs[i].output.status());
    outputs[i].output = context_.folder.Fold(scope, outputs[i].output);
    outputs[i] = WithDeclaredType(scope, node.outputs[i], outputs[i]);
    if (context_.guesses_ranks) outputs[i].output = WithLikelyRank(scope, outputs[i].output);
  }
  return outputs;
}

std::vector<Value> GraphImporter::Translate(const Scope& scope, const StoredNode& node,
                                            std::vector<Value> inputs) {
  const OnnxOp* const op = FindOnnxOp(node);
  if (op == nullptr) Unsupported("the op");
  const Value first = inputs.empty() ? Value() : inputs[0];
  const DType rounded = op->traits.in_float ? WidenInputs(scope, inputs) : DType::kFloat;
  // So that a half-precision constant is still known.
  for (Value& input : inputs) {
    if (op->traits.in_float) input.output = context_.folder.Fold(scope, input.output);
  }
  const OnnxNode view(node, std::move(inputs), *this);
  const internal::UsingScope operators(scope);
  Outputs results = op->translate(scope, view);
  if (!view.given().empty()) return view.given();
  results.resize(node.outputs.size());
  std::vector<Value> outputs;
  for (const Output& result : results) {
    const ElementType inherited =
        result.dtype() == first.output.dtype() ? first.element : ElementType::kUndefined;
    const auto index = static_cast<int>(outputs.size());
    outputs.push_back({result.dtype() == DType::kFloat ? CastTo(scope, result, rounded) : result,
                       view.element_type_set(index).value_or(inherited),
                       result.dtype() == DType::kVariant ? first.contents : Contents()});
  }
  return outputs;
}

// Declared sizes are often only those of the exporter's example, so they are never used.
Value GraphImporter::WithDeclaredType(const Scope& scope, std::string_view name,
                                      Value value) const {
  const auto found = declared_.find(name);
  if (found == declared_.end() || !value.output.ok()) return value;
  const ValueType& type = *found->second;
  // A rank of 0 is left out too, since that is how some tools write an unknown one.
  if (type.shape.rank() <= 0) return value;
  if (value.output.dtype() == DType::kVariant) {
    // The ops that read an item check it.
    if (value.contents.shape == Shape::UnknownRank())
      value.contents.shape = Shape::OfRank(type.shape.rank());
  } else if (!value.output.shape().has_rank() && type.containers.empty()) {
    // After `x.squeeze()`, the rank too is only that of the example.
    if (&graph_ == &context_.model.graph && !context_.guesses_ranks) return value;
    value.output = ops::EnsureShape(scope, value.output, Shape::OfRank(type.shape.rank()));
  }
  return value;
}

GraphImporter* GraphImporter::OwnerOf(const StoredGraph& graph) {
  return call_ != nullptr && call_->graph_owners.contains(&graph) ? call_->graph_owners.at(&graph)
                                                                  : this;
}

std::vector<Value> GraphImporter::ImportFor(const std::vector<std::string>& wanted,
                                            int outer_depth) {
  depth_ = outer_depth + 1;
  if (depth_ > kMaxNesting)
    throw StatusError(ResourceExhausted("graphs are nested more than ", kMaxNesting, " deep"));
  ImportNodes(*NeededNodes(graph_, wanted));
  std::vector<Value> results;
  results.reserve(wanted.size());
  for (const std::string& name : wanted) results.push_back(name.empty() ? Value() : Find(name));
  return results;
}

std::vector<Value> GraphImporter::ImportSubgraph(const Scope& scope, const StoredGraph& graph,
                                                 const std::vector<Value>& arguments) {
  GraphImporter inner(scope, graph, context_);
  inner.outer_ = OwnerOf(graph);
  inner.call_ = inner.outer_->call_;
  inner.loops_ = loops_ + (arguments.empty() ? 0 : 1);
  if (inner.loops_ > kMaxLoopNesting)
    throw StatusError(ResourceExhausted("loops are nested more than ", kMaxLoopNesting, " deep"));
  Require(arguments.size() <= graph.inputs.size(), "its graph takes ", graph.inputs.size(),
          " inputs, but is given ", arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = graph.inputs[i].name;
    inner.Bind(name, inner.WithDeclaredType(scope, name, arguments[i]));
  }
  std::vector<Value> results = inner.ImportFor(NamesOf(graph.outputs), depth_);
  for (const Value& result : results) Require(result.output.ok(), "its graph lacks an output");
  return results;
}

std::vector<Value> GraphImporter::Inline(const Scope& scope, const StoredNode& node,
                                         const StoredFunction& function,
                                         const std::vector<Value>& inputs) {
  const StoredGraph& body = function.graph;
  Require(inputs.size() <= body.inputs.size() && node.outputs.size() <= body.outputs.size(),
          "it has more inputs or outputs than its function");
  Call call = {function.opsets, function.default_attributes};
  for (const auto& [name, attribute] : node.attributes) {
    const Attribute* const value = Resolve(attribute);
    if (value != nullptr) call.attributes.insert_or_assign(name, *value);
    if (const auto* graph = std::get_if<std::shared_ptr<const StoredGraph>>(value))
      call.graph_owners[graph->get()] = OwnerOf(**graph);
  }
  GraphImporter inner(scope, body, context_);
  inner.call_ = &call;
  inner.loops_ = loops_;
  for (size_t i = 0; i < body.inputs.size(); ++i)
    inner.Bind(body.inputs[i].name, i < inputs.size() ? inputs[i] : Value());
  std::vector<std::string> wanted(node.outputs.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!node.outputs[i].empty()) wanted[i] = body.outputs[i].name;
  }
  return inner.ImportFor(wanted, depth_);
}

int64_t GraphImporter::OpsetOf(std::string_view domain) const {
  const Opsets& opsets =
      call_ != nullptr && call_->opsets.contains(domain) ? call_->opsets : context_.model.opsets;
  const auto found = opsets.find(domain);
  Require(found != opsets.end(), "the model imports no opset of its domain");
  return found->second;
}

const Attribute* GraphImporter::Resolve(const Attribute& attribute) const {
  const auto* const reference = std::get_if<AttributeReference>(&attribute);
  if (reference == nullptr) return &attribute;
  Require(call_ != nullptr, "it refers to the attribute '", reference->name,
          "', but is in no function");
  const auto found = call_->attributes.find(reference->name);
  return found == call_->attributes.end() ? nullptr : &found->second;
}

}  // namespace runnel::onnx
