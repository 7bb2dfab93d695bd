#include "runnel/core/graph/graph.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"

namespace runnel {
namespace {

// The two ops that graphs and passes themselves make.

RUNNEL_OP("_Arg")
    .Doc("An argument of a function.")
    .Output("output: T")
    .Attr("T: type")
    .Attr("index: int >= 0 = 0")
    .Trait(OpTrait::kFed)
    .Trait(OpTrait::kCustomWrapper)
    .Trait(OpRole::kArgument)
    .ShapeFn([](ShapeContext&) { return OkStatus(); });

RUNNEL_OP("Const")
    .Doc("A tensor that is fixed when the graph is built.")
    .Output("output: dtype")
    .Attr("value: tensor")
    .Attr("dtype: type")
    .Trait(OpTrait::kInferred)
    .Trait(OpTrait::kCustomWrapper)
    .Trait(OpRole::kConstant)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutputValue(0, c.attrs().Get<Tensor>("value"));
      return OkStatus();
    });

const OpDef* ArgumentOp() {
  static const OpDef* const kOp = *FindOp("_Arg");
  return kOp;
}

const OpDef* ConstantOp() {
  static const OpDef* const kOp = *FindOp("Const");
  return kOp;
}

Effects EffectsOf(const Node& node) {
  const OpDef& op = node.op();
  Effects effects;
  if (op.Has(OpTrait::kView) || op.Has(OpTrait::kInferred)) return effects;
  effects.acts_outside = op.Has(OpTrait::kSideEffect);
  effects.writes_resources = std::ranges::any_of(op.inputs, &ArgDef::is_written);
  effects.uses_resources = std::ranges::any_of(
      node.inputs, [](Endpoint input) { return input.info().dtype == DType::kResource; });
  effects.is_stateful = op.Has(OpTrait::kStateful);
  for (const FunctionPtr& function : FunctionsIn(node.def->attrs)) {
    effects.calls_functions = true;
    for (const Node* inner : function->graph->nodes()) {
      effects.uses_resources |= inner->effects.uses_resources;
      effects.writes_resources |= inner->effects.writes_resources;
      effects.acts_outside |= inner->effects.acts_outside;
    }
  }
  return effects;
}

Node SourceNode(NodeDef def, ValueInfo output) {
  Node node = {};
  node.def = std::make_shared<NodeDef>(std::move(def));
  node.outputs = {1, [&](std::span<ValueInfo> outputs) { outputs[0] = std::move(output); }};
  return node;
}

}  // namespace

std::vector<Endpoint> OutputsOf(const Node& node) {
  std::vector<Endpoint> outputs(node.outputs.size());
  for (int i = 0; i < node.num_outputs(); ++i) outputs[i] = {&node, i};
  return outputs;
}

std::vector<DType> DTypesOf(std::span<const Endpoint> values) {
  std::vector<DType> dtypes(values.size());
  std::ranges::transform(values, dtypes.begin(), [](Endpoint value) { return value.info().dtype; });
  return dtypes;
}

std::vector<FunctionPtr> FunctionsIn(const Attrs& attrs) {
  std::vector<FunctionPtr> functions;
  for (const auto& [name, value] : attrs) {
    if (const auto* one = value.As<FunctionPtr>()) functions.push_back(*one);
    if (const auto* list = value.As<std::vector<FunctionPtr>>()) {
      functions.insert(functions.end(), list->begin(), list->end());
    }
  }
  return functions;
}

std::string Endpoint::name() const {
  return index == 0 ? node->name() : absl::StrCat(node->name(), ":", index);
}

std::vector<const ValueInfo*> Node::InputInfos() const {
  std::vector<const ValueInfo*> infos;
  infos.reserve(inputs.size());
  for (const Endpoint input : inputs) infos.push_back(&input.info());
  return infos;
}

StatusOr<const Node*> Graph::AddNode(std::shared_ptr<const NodeDef> def,
                                     std::vector<Endpoint> inputs,
                                     std::vector<const Node*> control_inputs) {
  Node node = {};
  if (def->op->Has(OpTrait::kLegacy)) {
    return def->Blame(InvalidArgument("the op can only be imported, as part of a GraphDef"));
  }
  node.def = std::move(def);
  node.inputs = std::move(inputs);
  node.control_inputs = std::move(control_inputs);
  RUNNEL_ASSIGN_OR_RETURN(Inference inference, InferOutputs(*node.def, node.InputInfos()));
  node.outputs = SharedArray(std::move(inference.outputs));
  node.awaits_values = std::ranges::any_of(inference.consulted, [&](int input) {
    return !node.inputs[input].info().constant.has_value();
  });
  node.effects = EffectsOf(node);
  return Append(std::move(node));
}

const Node* Graph::AddCopy(const Node& old, std::vector<Endpoint> inputs,
                           std::vector<const Node*> control_inputs) {
  RUNNEL_DCHECK(DTypesOf(inputs) == DTypesOf(old.inputs));
  return Append({this, 0, old.def, std::move(inputs), std::move(control_inputs), old.outputs,
                 old.awaits_values, old.effects});
}

Endpoint Graph::AddArgument(std::string name, ValueInfo info) {
  NodeDef def = {std::move(name), ArgumentOp(), {{"T", info.dtype}, {"index", 0}}, {}};
  return {Append(SourceNode(std::move(def), std::move(info)))};
}

Endpoint Graph::AddConstant(std::string name, const Tensor& value,
                            std::vector<const Node*> control_inputs) {
  NodeDef def = {std::move(name), ConstantOp(), {{"value", value}, {"dtype", value.dtype()}}, {}};
  ValueInfo info = ValueInfo::Of(def.attrs.Get<Tensor>("value"));
  Node node = SourceNode(std::move(def), std::move(info));
  node.control_inputs = std::move(control_inputs);
  return {Append(std::move(node))};
}

const Node* Graph::Append(Node node) {
  // So its inputs have lower ids, and the order of ids is a topological order.
  const auto is_here = [&](const Node* other) { return other != nullptr && other->graph == this; };
  RUNNEL_DCHECK(std::ranges::all_of(node.inputs, is_here, &Endpoint::node));
  RUNNEL_DCHECK(std::ranges::all_of(node.control_inputs, is_here));
  const std::lock_guard lock(mutex_);
  node.graph = this;
  node.id = static_cast<int>(nodes_.size());
  if (blocks_.empty() || blocks_.back().size() == blocks_.back().capacity())
    blocks_.emplace_back().reserve(nodes_.size() + 4);
  return nodes_.emplace_back(&blocks_.back().emplace_back(std::move(node)));
}

void Graph::Reserve(size_t count) {
  const std::lock_guard lock(mutex_);
  RUNNEL_DCHECK(nodes_.empty());
  nodes_.reserve(count);
  blocks_.emplace_back().reserve(count);
}

std::vector<const Node*> Graph::nodes() const {
  const std::lock_guard lock(mutex_);
  return nodes_;
}

const Node* Graph::FindNode(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  for (; indexed_ < nodes_.size(); ++indexed_) {
    by_name_.emplace(nodes_[indexed_]->name(), nodes_[indexed_]);
  }
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace runnel
