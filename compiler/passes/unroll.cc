// Writes out the branch that a constant chooses, and the iterations of a short loop whose count is
// known. Their shapes are then static, and fusion sees across them:
//
//   While(i = 0, h; i < 2) { i + 1, f(h, x[i]) }   becomes   f(f(h, x[0]), x[1])
//
// The count is found by running the loop on its integer scalars alone. Each copy of the body is
// folded as it is added, so its indices are constants, and lists that they index disappear. Where a
// loop stays, the stack of a list that it fills is given its shape, so that what follows is static.

#include <algorithm>

#include "runnel/compiler/analysis/folding.h"
#include "runnel/compiler/analysis/known_lists.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/compiler/passes/specialize.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/function_shapes.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// Each node costs some microseconds whenever a plan is made.
constexpr int64_t kMaxNodesOfLoop = 8192;
constexpr int64_t kMaxNodesOfFunction = 65536;

bool CallsFunctions(const Node* node) { return node->effects.calls_functions; }

bool IsCounter(const ValueInfo& value) {
  return value.shape.num_elements() == 1 && (IsInteger(value.dtype) || value.dtype == DType::kBool);
}

// Computes those results of a function that come from its counters alone.
class Counters {
 public:
  Counters(const FunctionBody& function, const KernelHost& host)
      : function_(function),
        host_(host),
        nodes_(LiveNodes(function)),
        values_(function.graph->nodes().size()) {
    std::erase_if(nodes_, [](const Node* node) {
      return node->effects.any() || node->num_outputs() != 1 || !IsCounter(node->outputs[0]);
    });
  }

  // What is not known has no value.
  std::vector<Tensor> Run(const std::vector<Tensor>& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i)
      values_[function_.arguments[i].node->id] = arguments[i];
    for (const Node* node : nodes_) {
      if (node->is_constant()) continue;
      std::vector<Tensor> values = ValuesOf(node->inputs);
      if (!std::ranges::all_of(values, &Tensor::has_value)) {
        values.clear();
      } else if (!node->Is(OpRole::kIdentity)) {
        values = TryEvaluate(*node, values, host_);
      }
      values_[node->id] = values.empty() ? Tensor() : values[0];
    }
    return ValuesOf(function_.results);
  }

 private:
  std::vector<Tensor> ValuesOf(const Values& endpoints) const {
    std::vector<Tensor> values;
    for (const Endpoint value : endpoints)
      values.push_back(value.info().constant.has_value() ? value.info().constant
                                                         : values_[value.node->id]);
    return values;
  }

  const FunctionBody& function_;
  const KernelHost& host_;
  Nodes nodes_;
  std::vector<Tensor> values_;
};

// The same stack with its shape spelled out, if a loop sets the items of a list that was blank.
const Node* WithKnownShape(Graph& graph, const Node& stack, const PassContext& context) {
  const Endpoint list = BehindViews(stack.inputs[0]);
  const Node& loop = *list.node;
  if (!IsLoop(loop) || stack.outputs[0].shape.is_fully_defined()) return &stack;
  const Node& blank = *BehindViews(loop.inputs[list.index]).node;
  if (!blank.Is(OpRole::kReservedList) || !blank.inputs[1].info().constant.has_value())
    return &stack;
  const StatusOr<FunctionBody> body =
      PrepareForLoop(loop.def->attrs.Get<FunctionPtr>("body"), loop.outputs, context);
  if (!body.ok()) return &stack;
  const Node& set = *BehindViews(body->results[list.index]).node;
  if (!set.Is(OpRole::kListSet) || set.def->attrs.Get<bool>("resize_if_index_out_of_bounds") ||
      BehindViews(set.inputs[0]) != body->arguments[list.index])
    return &stack;
  const int64_t count = IntegersOf(blank.inputs[1].info().constant)[0];
  const Shape& item = set.inputs[2].info().shape;
  if (count <= 0 || !item.is_fully_defined() ||
      !stack.outputs[0].shape.IsCompatibleWith(ConcatShapes({count}, item)))
    return &stack;
  const Builder builder(graph, stack);
  const Tensor sizes = *builder.Vector(item.dims()).info().constant.ConvertTo(DType::kInt32);
  return builder.AddLike({stack.inputs[0], builder.Constant(sizes)}, {{"num_elements", count}},
                         {stack.control_inputs.begin(), stack.control_inputs.end()});
}

class Unroller {
 public:
  explicit Unroller(const PassContext& context) : context_(context) {}

  // Effects wait for `controls`. Those that must run are added to `done`.
  void CopyAll(Rewriter& rewriter, const Nodes& nodes, const Nodes& controls, Nodes& done) {
    Graph& graph = *rewriter.graph();
    for (const Node* node : nodes) {
      if (node->is_constant()) {
        rewriter.Keep(*node);
        continue;
      }
      Nodes waits = rewriter.Map(node->control_inputs);
      if (node->effects.any()) waits.insert(waits.end(), controls.begin(), controls.end());
      Values values = rewriter.Map(node->inputs);
      if (Nodes inner = waits;
          CallsFunctions(node) && TryExpand(*node, rewriter.graph(), values, waits, inner)) {
        RUNNEL_DCHECK(values.size() == node->outputs.size());
        done.push_back(Builder(graph, *node).AddNode("NoOp", {}, {}, std::move(inner)));
        rewriter.Replace(*node, values, done.back());
        continue;
      }
      const Node* copy = *graph.AddNode(node->def, std::move(values), std::move(waits));
      if (copy->Is(OpRole::kListStack)) copy = WithKnownShape(graph, *copy, context_);
      if (copy->effects.must_run()) done.push_back(copy);
      values = Fold(graph, *copy, context_.host);
      if (values.empty()) {
        rewriter.Replace(*node, lists_.Follow(graph, *copy), copy);
      } else {
        rewriter.Replace(*node, values);
      }
    }
  }

 private:
  Values Inline(const FunctionBody& function, const Nodes& nodes,
                const std::shared_ptr<Graph>& graph, Values arguments, const Nodes& controls,
                Nodes& done) {
    budget_ -= std::ssize(nodes);
    Rewriter rewriter(function, graph, std::move(arguments));
    CopyAll(rewriter, nodes, controls, done);
    FunctionBody copied = rewriter.Finish();
    done.insert(done.end(), copied.targets.begin(), copied.targets.end());
    return std::move(copied.results);
  }

  // None if the count depends on more than the counters, or is over `most`.
  std::optional<int64_t> CountIterations(const FunctionBody& condition, const FunctionBody& body,
                                         const Values& initial, int64_t most) const {
    Counters test(condition, context_.host);
    Counters step(body, context_.host);
    std::vector<Tensor> values;
    for (const Endpoint value : initial)
      values.push_back(IsCounter(value.info()) ? value.info().constant : Tensor());
    for (int64_t count = 0; count <= most; ++count, values = step.Run(values)) {
      const Tensor holds = test.Run(values)[0];
      if (!holds.has_value()) break;
      if (!*holds.scalar<bool>()) return count;
    }
    return std::nullopt;
  }

  // On success, `values` go from the node's inputs to its outputs.
  bool TryExpand(const Node& node, const std::shared_ptr<Graph>& graph, Values& values,
                 const Nodes& controls, Nodes& done) {
    if (budget_ <= 0) return false;
    if (!IsLoop(node)) return TryChoose(node, graph, values, controls, done);
    if (!context_.host.unrolls_loops) return false;
    const auto& test = node.def->attrs.Get<FunctionPtr>("cond");
    const auto& step = node.def->attrs.Get<FunctionPtr>("body");
    // Only innermost loops, and only if the condition, which is left out, has no effects.
    if (std::ranges::any_of(step->graph->nodes(), IsLoop,
                            [](const Node* each) -> const Node& { return *each; }) ||
        std::ranges::any_of(test->graph->nodes(),
                            [](const Node* each) { return each->effects.any(); }))
      return false;
    const std::vector<ValueInfo> types = *InferLoopVariables(*test, *step, InfosOf(values));
    const StatusOr<FunctionBody> condition = PrepareForLoop(test, types, context_);
    const StatusOr<FunctionBody> body = PrepareForLoop(step, types, context_);
    if (!condition.ok() || !body.ok()) return false;
    const Nodes nodes = LiveNodes(*body);
    const int64_t most = std::min(std::min(kMaxNodesOfLoop, budget_) / (std::ssize(nodes) + 1),
                                  KnownLists::kMaxItems);
    const std::optional<int64_t> count = CountIterations(*condition, *body, values, most);
    for (int64_t i = 0; i < count.value_or(0); ++i)
      values = Inline(*body, nodes, graph, std::move(values), controls, done);
    return count.has_value();
  }

  bool TryChoose(const Node& node, const std::shared_ptr<Graph>& graph, Values& values,
                 const Nodes& controls, Nodes& done) {
    const bool is_if = node.Is(OpRole::kIf);
    if ((!is_if && !node.Is(OpRole::kCase)) || !values[0].info().constant.has_value()) return false;
    const Tensor& choice = values[0].info().constant;
    const std::vector<FunctionPtr> branches = BranchesOf(node);
    // A Case takes its last branch for any index out of range. A negative one wraps to a large one.
    const size_t index = is_if ? (ConditionHolds(choice) ? 0 : 1)
                               : std::min<size_t>(IntegersOf(choice)[0], branches.size() - 1);
    const FunctionBody branch = *Lower(*branches[index]);
    values = Inline(branch, LiveNodes(branch), graph, {values.begin() + 1, values.end()}, controls,
                    done);
    return true;
  }

  const PassContext& context_;
  KnownLists lists_;
  // How many more nodes may be written out.
  int64_t budget_ = kMaxNodesOfFunction;
};

}  // namespace

FunctionBody Unroll(const FunctionBody& function, const PassContext& context) {
  const Nodes nodes = LiveNodes(function);
  if (std::ranges::none_of(nodes, CallsFunctions)) return function;
  Rewriter rewriter(function);
  Nodes done;
  Unroller(context).CopyAll(rewriter, nodes, {}, done);
  return rewriter.Finish();
}

}  // namespace runnel::passes
