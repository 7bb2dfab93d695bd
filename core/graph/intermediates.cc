#include "runnel/core/graph/intermediates.h"

#include <algorithm>
#include <map>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

constexpr std::string_view kIntermediate = "_Intermediate";

RUNNEL_OP(kIntermediate)
    .Doc("A value from inside the node that is its control input, whose inputs it shares.")
    .Input("inputs: Tin")
    .Output("value: dtype")
    .Attr("Tin: list(type)")
    .Attr("dtype: type")
    .Attr("shape: shape")
    .Attr("branch: int")
    .Attr("node: int")
    .Attr("index: int")
    .Trait(OpTrait::kCompilerOnly)
    .Trait(OpTrait::kCustomWrapper)
    .Trait(OpRole::kIntermediate)
    .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.attrs().Get<Shape>("shape")}); });

bool IsIntermediate(const Node& node) { return node.Is(OpRole::kIntermediate); }

bool HoldsIntermediates(const FunctionBody& function) {
  return std::ranges::any_of(function.graph->nodes(), [](const Node* node) {
    if (!node->effects.calls_functions) return IsIntermediate(*node);
    return std::ranges::any_of(FunctionsIn(node->def->attrs),
                               [](const FunctionPtr& inner) { return HoldsIntermediates(*inner); });
  });
}

StatusOr<Endpoint> Add(Graph& graph, std::string name, std::string_view type, Attrs attrs,
                       std::vector<Endpoint> inputs, std::vector<const Node*> controls = {}) {
  auto def = std::make_shared<NodeDef>();
  def->name = std::move(name);
  RUNNEL_ASSIGN_OR_RETURN(def->op, FindOp(type));
  RUNNEL_ASSIGN_OR_RETURN(def->attrs, def->op->CompleteAttrs(std::move(attrs)));
  RUNNEL_ASSIGN_OR_RETURN(const Node* node,
                          graph.AddNode(std::move(def), std::move(inputs), std::move(controls)));
  return Endpoint{node};
}

DType ItemType(const Intermediate& wanted) {
  return wanted.value ? wanted.value->info().dtype : DType::kBool;
}

// Rebuilds one call with a further output for each value that is wanted from inside it.
//
// - A call's function returns the value.
// - Of several branches, one returns the value, and the others a FakeParam of its type.
// - A loop gets a further variable: a list, empty at first, onto which the body pushes the value.
class Exposer {
 public:
  Exposer(const Node& call, std::vector<Intermediate> wanted)
      : call_(call), wanted_(std::move(wanted)) {}

  StatusOr<const Node*> AddTo(Rewriter& outer) const {
    auto def = std::make_shared<NodeDef>(*call_.def);
    for (const auto& [name, value] : call_.def->attrs) {
      std::vector<FunctionPtr> functions = FunctionsIn({{name, value}});
      for (int i = 0; i < std::ssize(functions); ++i) {
        RUNNEL_ASSIGN_OR_RETURN(functions[i], Extend(*functions[i], BranchAt(name, i)));
      }
      if (!functions.empty())
        def->attrs.Set(name, value.As<FunctionPtr>() ? AttrValue(functions[0]) : functions);
    }
    Graph& graph = *outer.graph();
    std::vector<Endpoint> inputs = outer.Map(call_.inputs);
    std::vector<DType> dtypes = DTypesOf(OutputsOf(call_));
    for (const Intermediate& each : wanted_) {
      dtypes.push_back(IsLoop(call_) ? DType::kVariant : ItemType(each));
      if (!IsLoop(call_)) continue;
      const Endpoint any = graph.AddConstant(call_.name() + "/any", Tensor::Scalar(-1));
      RUNNEL_ASSIGN_OR_RETURN(
          inputs.emplace_back(),
          Add(graph, call_.name() + "/history", "EmptyTensorList",
              {{"element_dtype", ItemType(each)}, {"shape_type", DType::kInt32}}, {any, any}));
    }
    if (!wanted_.empty()) def->attrs.Set(IsLoop(call_) ? "T" : "Tout", dtypes);
    return graph.AddNode(std::move(def), std::move(inputs), outer.Map(call_.control_inputs));
  }

 private:
  // A loop's condition, which takes the lists too, and returns none.
  static constexpr int kCondition = -1;

  // Which of BranchesOf the function at that position of an attribute is.
  static int BranchAt(std::string_view attr, int position) {
    if (attr == "cond") return kCondition;
    return attr == "else_branch" ? 1 : position;
  }

  StatusOr<FunctionPtr> Extend(const FunctionBody& function, int branch) const {
    Rewriter rewriter(function);
    for (const Node* node : rewriter.nodes()) RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
    FunctionBody extended = rewriter.Finish();
    Graph& graph = *rewriter.graph();
    for (const Intermediate& each : wanted_) {
      if (IsLoop(call_))
        extended.arguments.push_back(graph.AddArgument("history", {.dtype = DType::kVariant}));
      if (branch == kCondition) continue;
      Endpoint value;
      if (each.branch == branch && each.value) {
        value = rewriter.Map(std::span(&*each.value, 1))[0];
      } else {
        // An empty vector costs nothing, but a list or a handle must be a scalar.
        const bool is_scalar =
            ItemType(each) == DType::kVariant || ItemType(each) == DType::kResource;
        RUNNEL_ASSIGN_OR_RETURN(
            value, Add(graph, "unused", "FakeParam",
                       {{"dtype", ItemType(each)}, {"shape", is_scalar ? Shape() : Shape{0}}}, {}));
      }
      if (IsLoop(call_)) {
        RUNNEL_ASSIGN_OR_RETURN(
            value, Add(graph, "record", "TensorListPushBack", {{"element_dtype", ItemType(each)}},
                       {extended.arguments.back(), value}));
      }
      extended.results.push_back(value);
    }
    RUNNEL_ASSIGN_OR_RETURN(extended, ExposeIntermediates(std::move(extended)));
    if (wanted_.empty()) extended.origin = function.origin;
    return std::make_shared<const FunctionBody>(std::move(extended));
  }

  const Node& call_;
  const std::vector<Intermediate> wanted_;
};

size_t PositionOf(const std::vector<Intermediate>& all, const Intermediate& one) {
  const auto is_same = [&](const Intermediate& each) {
    return each.branch == one.branch && each.value == one.value;
  };
  return std::ranges::find_if(all, is_same) - all.begin();
}

}  // namespace

std::vector<FunctionPtr> BranchesOf(const Node& call) {
  const Attrs& attrs = call.def->attrs;
  if (IsLoop(call)) return {attrs.Get<FunctionPtr>("body")};
  if (call.Is(OpRole::kIf))
    return {attrs.Get<FunctionPtr>("then_branch"), attrs.Get<FunctionPtr>("else_branch")};
  return FunctionsIn(attrs);
}

// A function that is finished takes the node too. Nothing in it needs the node until it is exposed.
StatusOr<Endpoint> AddIntermediate(const Node& call, int branch, std::optional<Endpoint> value) {
  const ValueInfo info =
      IsLoop(call) || !value ? ValueInfo{DType::kVariant, Shape()} : value->info();
  return Add(const_cast<Graph&>(*call.graph), call.name() + "/intermediate", kIntermediate,
             {{"Tin", DTypesOf(call.inputs)},
              {"dtype", info.dtype},
              {"shape", info.shape},
              {"branch", branch},
              {"node", value ? value->node->id : -1},
              {"index", value ? value->index : 0}},
             call.inputs, {&call});
}

Intermediate IntermediateOf(const Node& node) {
  RUNNEL_DCHECK(IsIntermediate(node));
  const auto number = [&](const char* name) {
    return static_cast<int>(node.def->attrs.Get<int64_t>(name));
  };
  Intermediate wanted = {node.control_inputs.at(0), number("branch"), std::nullopt};
  if (number("node") < 0) return wanted;
  wanted.value = {BranchesOf(*wanted.call).at(wanted.branch)->graph->nodes().at(number("node")),
                  number("index")};
  return wanted;
}

StatusOr<FunctionBody> ExposeIntermediates(FunctionBody function) {
  if (!HoldsIntermediates(function)) return function;
  RUNNEL_ASSIGN_OR_RETURN(function, RemoveDeadNodes(function));
  Rewriter rewriter(function);
  // By call, each value once, and by _Intermediate node, which of those it asks for.
  std::map<const Node*, std::vector<Intermediate>> wanted;
  std::map<const Node*, size_t> positions;
  for (const Node* node : rewriter.nodes()) {
    if (!IsIntermediate(*node)) continue;
    if (!node->control_inputs.at(0)->effects.calls_functions) {
      return InvalidArgument("'", node->control_inputs[0]->name(),
                             "' cannot be fed in a run that needs its gradient");
    }
    const Intermediate each = IntermediateOf(*node);
    std::vector<Intermediate>& of_call = wanted[each.call];
    positions[node] = PositionOf(of_call, each);
    if (positions[node] == of_call.size()) of_call.push_back(each);
  }
  for (const Node* node : rewriter.nodes()) {
    if (IsIntermediate(*node)) {
      const int index = node->control_inputs[0]->num_outputs() + static_cast<int>(positions[node]);
      rewriter.Replace(*node, std::array{Endpoint{rewriter.Map(node->control_inputs)[0], index}});
    } else if (node->effects.calls_functions) {
      RUNNEL_ASSIGN_OR_RETURN(const Node* call, Exposer(*node, wanted[node]).AddTo(rewriter));
      RUNNEL_DCHECK(call->outputs.size() == node->outputs.size() + wanted[node].size());
      rewriter.Replace(*node, OutputsOf(*call), call);
    } else {
      RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel
