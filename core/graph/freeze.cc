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

// The copy of a node that had a handle among its inputs, and has the variable's value there.
struct Copy {
  const Node& original;
  Graph& graph;
  NodeDef& def;
  std::vector<Endpoint>& inputs;

  DType value_type() const { return inputs[0].info().dtype; }
  DType type_attr(std::string_view name) const { return original.def->attrs.Get<DType>(name); }

  Status Become(std::string_view op, Attrs attrs) const {
    RUNNEL_ASSIGN_OR_RETURN(def.op, FindOp(op));
    RUNNEL_ASSIGN_OR_RETURN(def.attrs, def.op->CompleteAttrs(std::move(attrs)));
    return OkStatus();
  }
};

// For an op that only hands on its last list of inputs, or calls functions with them: gives it
// their new types, and freezes its functions.
Status Retype(const Copy& copy) {
  NodeDef& def = copy.def;
  const ArgDef& last = def.op->inputs.back();
  const std::vector<DType> dtypes =
      DTypesOf(std::span(copy.inputs).subspan(def.op->inputs.size() - 1));
  def.attrs.Set(last.type_attr + last.type_list_attr,
                last.is_list() ? AttrValue(dtypes) : AttrValue(dtypes[0]));
  std::vector<ValueInfo> arguments;
  arguments.reserve(dtypes.size());
  for (const DType dtype : dtypes) arguments.push_back({.dtype = dtype});
  for (const auto& [name, value] : copy.original.def->attrs) {
    std::vector<FunctionPtr> functions = FunctionsIn({{name, value}});
    for (FunctionPtr& function : functions) {
      if (function->arguments.size() != arguments.size())
        return InvalidArgument("its function '", name, "' does not take its inputs");
      RUNNEL_ASSIGN_OR_RETURN(FunctionBody frozen, FreezeWith(*function, arguments, {}));
      if (def.attrs.Find("Tout")) def.attrs.Set("Tout", DTypesOf(frozen.results));
      function = std::make_shared<const FunctionBody>(std::move(frozen));
    }
    if (functions.empty()) continue;
    const bool is_list = value.kind() == AttrKind::kFunctionList;
    def.attrs.Set(name, is_list ? AttrValue(functions) : AttrValue(functions[0]));
  }
  return OkStatus();
}

Status ToIdentity(const Copy& copy) { return copy.Become("Identity", {{"T", copy.value_type()}}); }

Status ToShape(const Copy& copy) {
  return copy.Become("Shape", {{"T", copy.value_type()}, {"out_type", copy.type_attr("out_type")}});
}

Status ToGatherNd(const Copy& copy) {
  return copy.Become("GatherNd",
                     {{"Tparams", copy.value_type()}, {"Tindices", copy.type_attr("Tindices")}});
}

Status ToGather(const Copy& copy) {
  const int64_t batch_dims = copy.original.def->attrs.Get<int64_t>("batch_dims");
  copy.inputs.push_back(
      copy.graph.AddConstant(copy.original.name() + "/axis", Tensor::Scalar(batch_dims)));
  return copy.Become("GatherV2", {{"Tparams", copy.value_type()},
                                  {"Tindices", copy.type_attr("Tindices")},
                                  {"Taxis", DType::kInt64},
                                  {"batch_dims", batch_dims}});
}

Status ToTrue(const Copy& copy) {
  copy.inputs.clear();
  return copy.Become("Const", {{"value", Tensor::Scalar(true)}, {"dtype", DType::kBool}});
}

// Makes the copy do with the value what the original did with the handle.
Status UseValues(const Copy& copy) {
  struct Rule {
    std::string_view op;
    Status (*apply)(const Copy&);
  };
  static constexpr Rule kRules[] = {
      {"ReadVariableOp", ToIdentity}, {"_UnsafeReadVariable", ToIdentity},
      {"VariableShape", ToShape},     {"ResourceGatherNd", ToGatherNd},
      {"ResourceGather", ToGather},   {"VarIsInitializedOp", ToTrue},
      {"Identity", Retype},           {"IdentityN", Retype},
  };
  if (copy.original.effects.calls_functions) return Retype(copy);
  const Rule* const rule = std::ranges::find(kRules, copy.original.op().name, &Rule::op);
  if (rule != std::end(kRules)) return rule->apply(copy);
  return InvalidArgument("a frozen graph has no variables for it to change");
}

// Each handle becomes a constant. A node whose input has thus changed its type is rewritten, which
// may change the type of its own output in turn.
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
      RUNNEL_RETURN_IF_ERROR(node->def->Blame(UseValues({*node, graph, *def, inputs})));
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
