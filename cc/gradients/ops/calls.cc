// Calls and branches, and the way in to loops.

#include <algorithm>

#include "runnel/cc/eager/replay.h"
#include "runnel/cc/gradients/ops/inner_gradient.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/inner_function.h"

namespace runnel::gradients {
namespace {

using internal::Backpropagation;
using internal::GraphAccess;
using internal::InnerFunction;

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

// Its ops go beside the call, so gradients in rows come out as they are.
StatusOr<Outputs> CallGradient(S s, Op call, const Incoming& incoming) {
  const ForwardFunction forward(call, 0);
  const Scope inside = forward.Translating(s);
  RUNNEL_ASSIGN_OR_RETURN(Backpropagation pass, Differentiate(inside, forward, 0, incoming));
  Outputs dx(call.num_inputs());
  for (int i = 0; i < call.num_inputs(); ++i) {
    const Output argument = forward.Wrap(forward.body().arguments[i]);
    const std::vector<internal::Term> terms = pass.TermsOf(argument);
    if (std::ranges::any_of(terms, &Output::empty, &internal::Term::rows)) {
      dx[i] = ops::Identity(inside, pass.Dense(argument));
      continue;
    }
    for (const internal::Term& term : terms) Backpropagation::AddRows(i, term.values, term.rows);
  }
  return dx;
}

StatusOr<Outputs> ChoiceGradient(S s, Op call, const Incoming& incoming) {
  const size_t count = BranchesOf(*GraphAccess::NodeOf(call)).size();
  std::vector<InnerFunction> branches;
  std::vector<Outputs> gradients(count, Outputs(call.num_inputs()));
  // Of each input that gets a gradient in any branch.
  std::map<int, DType> dtypes;
  for (int branch = 0; branch < static_cast<int>(count); ++branch) {
    const ForwardFunction forward(call, branch);
    const Scope inside = forward.Translating(branches.emplace_back(s, "branch").scope());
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
  RUNNEL_ASSIGN_OR_RETURN(
      const Operation choice,
      internal::AddChoice(s, call.type().ends_with("If") ? "If" : "Case", &selector, branches));
  Outputs dx(call.num_inputs());
  int output = 0;
  for (const auto& [input, dtype] : dtypes) dx[input] = choice.output(output++);
  return dx;
}

Outputs OrFailures(S s, Op op, const StatusOr<Outputs>& gradients) {
  if (gradients.ok()) return *gradients;
  return internal::OutputsOf(internal::FailWith(internal::ScopeState::Of(s), gradients.status()),
                             op.num_inputs());
}

Outputs Through(S s, Op call, const Incoming& incoming) {
  const Node& node = *GraphAccess::NodeOf(call);
  const auto gradient = IsLoop(node)                    ? LoopGradient
                        : node.op().Has(OpTrait::kCall) ? CallGradient
                                                        : ChoiceGradient;
  return OrFailures(s, call, gradient(s, call, incoming));
}

RUNNEL_GRADIENTS({"PartitionedCall", "StatefulPartitionedCall", "If", "StatelessIf", "Case",
                  "StatelessCase", "While", "StatelessWhile"},
                 [](S s, Op op, Dy dy) {
                   if (s.is_eager()) return NotDifferentiable(s, op, dy);
                   return Through(s, op, {.of_outputs = {dy.begin(), dy.end()}});
                 });

RUNNEL_GRADIENT("_Intermediate", [](S s, Op op, Dy dy) {
  const Intermediate inside = IntermediateOf(*GraphAccess::NodeOf(op));
  const Operation call = GraphAccess::Beside(op, {inside.call});
  return Through(s, call, {Outputs(call.num_outputs()), inside, dy[0]});
});

RUNNEL_GRADIENT("_WithGradient", [](S s, Op op, Dy dy) {
  Outputs arguments(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i)
    arguments[i] = i < op.attrs().Get<int64_t>("results") ? OrZeros(s, op, dy, i) : op.input(i);
  const StatusOr<Outputs> gradients =
      internal::Replay(s, *op.attrs().Get<FunctionPtr>("backward"), arguments);
  if (!gradients.ok()) return OrFailures(s, op, gradients);
  Outputs dx(op.num_inputs());
  for (size_t i = 0; i < gradients->size(); ++i)
    dx.at(op.attrs().Get<std::vector<int64_t>>("gradients_for").at(i)) = (*gradients)[i];
  return dx;
});

}  // namespace
}  // namespace runnel::gradients
