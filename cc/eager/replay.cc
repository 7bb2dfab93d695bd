#include "runnel/cc/eager/replay.h"

#include "runnel/cc/eager/tape.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/function_shapes.h"
#include "runnel/core/graph/intermediates.h"

namespace runnel::internal {
namespace {

using Outputs = std::vector<Output>;

StatusOr<Outputs> RunLoop(const Scope& scope, const Attrs& attrs, Outputs values) {
  while (true) {
    RUNNEL_ASSIGN_OR_RETURN(const Outputs test,
                            Replay(scope, *attrs.Get<FunctionPtr>("cond"), values));
    RUNNEL_ASSIGN_OR_RETURN(const bool again, LoopContinues(test.at(0)));
    if (!again) return values;
    RUNNEL_ASSIGN_OR_RETURN(values, Replay(scope, *attrs.Get<FunctionPtr>("body"), values));
  }
}

StatusOr<Outputs> ReplayNode(const Scope& scope, const Node& node, const Outputs& inputs) {
  const Attrs& attrs = node.def->attrs;
  if (node.is_constant()) return Outputs{scope.AsOutput(node.outputs[0].constant)};
  if (node.op().Has(OpTrait::kCall)) return Replay(scope, *attrs.Get<FunctionPtr>("f"), inputs);
  if (scope.is_eager() && IsLoop(node)) return RunLoop(scope, attrs, inputs);
  if (scope.is_eager() && (attrs.Find("then_branch") || attrs.Find("branches"))) {
    const std::vector<FunctionPtr> branches = BranchesOf(node);
    RUNNEL_ASSIGN_OR_RETURN(
        const size_t chosen,
        ChosenBranch(inputs[0], attrs.Find("branches") != nullptr, branches.size()));
    return Replay(scope, *branches[chosen], std::span(inputs).subspan(1));
  }
  ScopeState state = ScopeState::Of(scope);
  if (node.def->location.line() != 0) state.location = node.def->location;
  const Operation added = AddLike(state, node.op(), inputs, attrs);
  RUNNEL_RETURN_IF_ERROR(added.status());
  return OutputsOf(added, 0);
}

}  // namespace

StatusOr<Outputs> Replay(const Scope& scope, const FunctionBody& function,
                         std::span<const Output> arguments) {
  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody body, ExposeIntermediates(function));
  const std::vector<const Node*> nodes = body.graph->nodes();
  std::vector<Outputs> values(nodes.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    values[body.arguments.at(i).node->id] = {arguments[i]};
  const auto look_up = [&](const std::vector<Endpoint>& endpoints) {
    Outputs outputs(endpoints.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = values[endpoints[i].node->id].at(endpoints[i].index);
    return outputs;
  };
  for (const Node* node : nodes) {
    if (node->is_argument() || node->op().name == "NoOp") continue;
    RUNNEL_ASSIGN_OR_RETURN(values[node->id], ReplayNode(scope, *node, look_up(node->inputs)));
  }
  return look_up(body.results);
}

StatusOr<size_t> ChosenBranch(const Output& selector, bool is_index, size_t count) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, selector.tensor());
  if (!is_index)
    return CatchExceptions([&]() -> StatusOr<size_t> { return ConditionHolds(value) ? 0 : 1; });
  RUNNEL_ASSIGN_OR_RETURN(const int32_t index, value.scalar<int32_t>());
  return std::min(static_cast<size_t>(index), count - 1);
}

StatusOr<bool> LoopContinues(const Output& condition) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, condition.tensor());
  if (value.dtype() == DType::kBool && value.shape().rank() == 0) return value.scalar<bool>();
  return InvalidArgument("the condition must return bool[], but returns ", value.dtype(),
                         value.shape());
}

}  // namespace runnel::internal
