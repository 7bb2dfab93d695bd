#include "runnel/core/graph/freeze.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

using Values = std::map<const Node*, Tensor>;

StatusOr<FunctionBody> FreezeWith(const FunctionBody& function,
                                  std::span<const ValueInfo> arguments, const Values& values);

// Makes a node that only hands values on, or calls functions with them, take their new types.
Status Retype(NodeDef& def, std::span<const Endpoint> inputs) {
  const ArgDef& last = def.op->inputs.back();
  const auto handed = inputs.subspan(def.op->inputs.size() - 1);
  def.attrs.Set(last.type_attr + last.type_list_attr,
                last.is_list() ? AttrValue(DTypesOf(handed)) : AttrValue(handed[0].info().dtype));
  std::vector<ValueInfo> arguments;
  for (const DType dtype : DTypesOf(handed)) arguments.push_back({.dtype = dtype});
  for (const auto& [name, value] : Attrs(def.attrs)) {
    std::vector<FunctionPtr> functions = FunctionsIn({{name, value}});
    for (FunctionPtr& function : functions) {
      RUNNEL_ASSIGN_OR_RETURN(FunctionBody frozen, FreezeWith(*function, arguments, {}));
      if (def.attrs.Find("Tout")) def.attrs.Set("Tout", DTypesOf(frozen.results));
      function = std::make_shared<const FunctionBody>(std::move(frozen));
    }
    if (!functions.empty())
      def.attrs.Set(name, value.kind() == AttrKind::kFunction ? AttrValue(functions[0])
                                                              : AttrValue(functions));
  }
  return OkStatus();
}

// Changes a node that got a handle into one that does the same with the value.
Status UseValues(const Node& node, Graph& graph, NodeDef& def, std::vector<Endpoint>& inputs) {
  const std::string& op = node.op().name;
  const Attrs& old = node.def->attrs;
  const DType dtype = inputs[0].info().dtype;
  const auto become = [&](std::string_view name, Attrs attrs) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(def.op, FindOp(name));
    RUNNEL_ASSIGN_OR_RETURN(def.attrs, def.op->CompleteAttrs(std::move(attrs)));
    return OkStatus();
  };
  if (op == "ReadVariableOp" || op == "_UnsafeReadVariable")
    return become("Identity", {{"T", dtype}});
  if (op == "VariableShape")
    return become("Shape", {{"T", dtype}, {"out_type", old.Get<DType>("out_type")}});
  if (op == "ResourceGatherNd")
    return become("GatherNd", {{"Tparams", dtype}, {"Tindices", old.Get<DType>("Tindices")}});
  if (op == "ResourceGather") {
    const int64_t batch = old.Get<int64_t>("batch_dims");
    inputs.push_back(graph.AddConstant(node.name() + "/axis", Tensor::Scalar(batch)));
    return become("GatherV2", {{"Tparams", dtype},
                               {"Tindices", old.Get<DType>("Tindices")},
                               {"Taxis", DType::kInt64},
                               {"batch_dims", batch}});
  }
  if (op == "VarIsInitializedOp") {
    inputs.clear();
    return become("Const", {{"value", Tensor::Scalar(true)}, {"dtype", DType::kBool}});
  }
  if (op == "Identity" || op == "IdentityN" || node.effects.calls_functions)
    return Retype(def, inputs);
  return InvalidArgument("a frozen graph has no variables for it to change");
}

StatusOr<FunctionBody> FreezeWith(const FunctionBody& function,
                                  std::span<const ValueInfo> arguments, const Values& values) {
  Rewriter rewriter(function, arguments);
  Graph& graph = *rewriter.graph();
  for (const Node* node : rewriter.nodes()) {
    if (const auto value = values.find(node); value != values.end()) {
      rewriter.Replace(*node, std::vector{graph.AddConstant(node->name(), value->second)});
      continue;
    }
    std::vector<Endpoint> inputs = rewriter.Map(node->inputs);
    auto def = std::make_shared<NodeDef>(*node->def);
    if (DTypesOf(inputs) != DTypesOf(node->inputs))
      RUNNEL_RETURN_IF_ERROR(node->def->Blame(UseValues(*node, graph, *def, inputs)));
    RUNNEL_ASSIGN_OR_RETURN(const Node* copy,
                            graph.AddNode(def, inputs, rewriter.Map(node->control_inputs)));
    rewriter.Replace(*node, OutputsOf(*copy), copy);
  }
  return rewriter.Finish();
}

}  // namespace

StatusOr<FunctionBody> Freeze(const FunctionBody& function, const Values& values) {
  return FreezeWith(function, InfosOf(function.arguments), values);
}

}  // namespace runnel
