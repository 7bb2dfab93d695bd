// The gradients of calls and branches, and the way in to loops. Each is a nested reverse sweep over
// the nodes of the forward function.
//
// For a call, the sweep's ops go beside the call. The gradient of an If or a Case is another with
// the same selector, whose branches are the sweeps of the forward ones:
//
//   y = If(p, f, g)(x)    dx = If(p, f', g')(dy, what f and g computed)
//
// All branches must give the same results, so one that has no gradient for an input gives zeros.

#include <map>

#include "runnel/cc/gradients/ops/inner_gradient.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/inner_function.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::gradients {
namespace {

using internal::Backpropagation;
using internal::GraphAccess;
using internal::InnerFunction;

// Seeds the values of one branch with what flows into them, and sweeps to its arguments.
StatusOr<Backpropagation> Differentiate(S inside, const ForwardFunction& forward, int branch,
                                        const Incoming& incoming) {
  Backpropagation pass = forward.Towards(inside, forward.WantedArguments());
  for (size_t i = 0; i < incoming.of_outputs.size(); ++i) {
    RUNNEL_RETURN_IF_ERROR(
        pass.Add(forward.Wrap(forward.body().results[i]), {incoming.of_outputs[i]}));
  }
  if (incoming.inside && incoming.inside->branch == branch && incoming.inside->value) {
    RUNNEL_RETURN_IF_ERROR(pass.Add(forward.Wrap(*incoming.inside->value), {incoming.of_inside}));
  }
  RUNNEL_RETURN_IF_ERROR(pass.Run());
  return pass;
}

// Its ops go beside the call, so sparse terms come out as they are.
StatusOr<Outputs> CallGradient(S s, Op call, const Incoming& incoming) {
  const ForwardFunction forward(call, 0);
  const Scope inside = forward.Translating(s);
  RUNNEL_ASSIGN_OR_RETURN(Backpropagation pass, Differentiate(inside, forward, 0, incoming));
  Outputs dx(call.num_inputs());
  for (int i = 0; i < call.num_inputs(); ++i) {
    const Output argument = forward.Wrap(forward.body().arguments[i]);
    const std::vector<internal::Term> terms = pass.TermsOf(argument);
    if (terms.empty()) continue;
    if (!internal::AreSparse(terms)) {
      dx[i] = ops::Identity(inside, pass.Dense(argument));
      continue;
    }
    for (const internal::Term& term : terms) Backpropagation::AddRows(i, term.values, term.rows);
  }
  return dx;
}

// Branches may give different shapes, and a gradient has that of the one which ran.
bool CannotHaveRun(const ForwardFunction& branch, const Incoming& incoming) {
  for (size_t i = 0; i < incoming.of_outputs.size(); ++i) {
    const ValueInfo& result = branch.body().results[i].info();
    if (IsFloating(result.dtype) && !incoming.of_outputs[i].shape().IsCompatibleWith(result.shape))
      return true;
  }
  return false;
}

StatusOr<Outputs> ChoiceGradient(S s, Op call, const Incoming& incoming) {
  const size_t count = BranchesOf(*GraphAccess::NodeOf(call)).size();
  std::vector<InnerFunction> branches;
  std::vector<Outputs> gradients(count, Outputs(call.num_inputs()));
  // Of each input that gets a gradient in any branch.
  std::map<int, DType> dtypes;
  for (int branch = 0; branch < static_cast<int>(count); ++branch) {
    const ForwardFunction forward(call, branch);
    // Inference lets a branch pass that does not fit, since it may never be taken.
    if (forward.InputOf(0) < 0)
      return s.Fail(InvalidArgument("a branch of '", call.name(), "' takes too many values"))
          .status();
    const Scope inside = forward.Translating(branches.emplace_back(s, "branch").scope());
    if (CannotHaveRun(forward, incoming)) continue;
    RUNNEL_ASSIGN_OR_RETURN(Backpropagation pass, Differentiate(inside, forward, branch, incoming));
    for (size_t i = 0; i < forward.body().arguments.size(); ++i) {
      const Output dx = pass.Dense(forward.Wrap(forward.body().arguments[i]));
      if (dx.empty()) continue;
      gradients[branch][forward.InputOf(i)] = ops::Identity(inside, dx);
      dtypes[forward.InputOf(i)] = dx.dtype();
    }
  }
  for (size_t branch = 0; branch < count; ++branch) {
    for (const auto& [input, dtype] : dtypes) {
      const Output& dx = gradients[branch][input];
      RUNNEL_RETURN_IF_ERROR(branches[branch].Return(
          {dx.empty() ? internal::ZeroGradient(branches[branch].scope(), call.input(input), dtype)
                      : dx}));
    }
  }
  const Input selector = call.input(0);
  const char* const type = GraphAccess::NodeOf(call)->Is(OpRole::kIf) ? "If" : "Case";
  RUNNEL_ASSIGN_OR_RETURN(const Operation choice,
                          internal::AddChoice(s, type, &selector, branches));
  Outputs dx(call.num_inputs());
  int output = 0;
  for (const auto& [input, dtype] : dtypes) dx[input] = choice.output(output++);
  return dx;
}

Outputs Through(S s, Op call, const Incoming& incoming) {
  const Node& node = *GraphAccess::NodeOf(call);
  RUNNEL_DCHECK(incoming.of_outputs.size() == node.outputs.size());
  if (IsLoop(node)) return OrFailures(s, call, LoopGradient(s, call, incoming));
  if (node.op().Has(OpTrait::kCall)) return OrFailures(s, call, CallGradient(s, call, incoming));
  return OrFailures(s, call, ChoiceGradient(s, call, incoming));
}

RUNNEL_GRADIENTS({"PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf", "Case",
                  "StatelessCase", "While", "StatelessWhile"},
                 [](S s, Op op, Dy dy) {
                   if (s.is_eager()) return NotDifferentiable(s, op, dy);
                   return Through(s, op, {.of_outputs = {dy.begin(), dy.end()}});
                 });

// A first gradient used a value from inside a function. The second enters the function there.
RUNNEL_GRADIENT("_Intermediate", [](S s, Op op, Dy dy) {
  const Intermediate inside = IntermediateOf(*GraphAccess::NodeOf(op));
  const Operation call = GraphAccess::Beside(op, {inside.call});
  return Through(s, call, {Outputs(call.num_outputs()), inside, dy[0]});
});

}  // namespace
}  // namespace runnel::gradients
