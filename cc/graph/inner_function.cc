#include "runnel/cc/graph/inner_function.h"

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"

namespace runnel::internal {

InnerFunction::InnerFunction(const Scope& outer, std::string_view name)
    : state_(ScopeState::Of(outer.NewSubScope(name))) {
  state_.builder =
      GraphBuilder::Create(state_.root_state, std::make_shared<Graph>(), state_.builder);
  state_.control_dependencies.clear();
  function_.graph = state_.builder->graph();
}

Output InnerFunction::AddArgument(const ValueInfo& info) {
  const std::shared_ptr<Graph>& graph = state_.builder->graph();
  function_.arguments.push_back(
      graph->AddArgument(state_.root_state->UniqueNodeName(state_.prefix + "value"), info));
  return GraphAccess::Wrap(graph, function_.arguments.back());
}

InnerFunction::Outputs InnerFunction::Build(FunctionRef<Outputs(const Scope&)> build) const {
  constexpr int kMaxDepth = 64;
  const Scope inside = scope();
  if (state_.builder->depth() > kMaxDepth) {
    return {inside
                .Fail(ResourceExhausted("functions, branches and loops are nested more than ",
                                        kMaxDepth, " deep; does one call itself?"))
                .output(0)};
  }
  const UsingScope operators(inside);
  return build(inside);
}

Status InnerFunction::Return(const Outputs& results) {
  for (const Output& result : results) {
    RUNNEL_RETURN_IF_ERROR(result.status());
    RUNNEL_ASSIGN_OR_RETURN(const Output own, state_.Import(result));
    function_.results.push_back(GraphAccess::EndpointOf(own));
  }
  return OkStatus();
}

InnerFunction::Outputs InnerFunction::CapturesOf(std::span<const InnerFunction* const> functions) {
  Outputs captured;
  for (const InnerFunction* function : functions) {
    for (const GraphBuilder::Capture& capture : function->state_.builder->captures()) {
      if (std::ranges::none_of(captured,
                               [&](const Output& known) { return known.IsSameAs(capture.outer); }))
        captured.push_back(capture.outer);
    }
  }
  return captured;
}

StatusOr<FunctionPtr> InnerFunction::Finish(const Outputs& captured, bool hands_on) {
  for (const Output& outer : captured) {
    RUNNEL_ASSIGN_OR_RETURN(const Output argument, state_.builder->Import(outer));
    function_.arguments.push_back(GraphAccess::EndpointOf(argument));
    if (hands_on) function_.results.push_back(function_.arguments.back());
  }
  state_.builder->Close();
  return std::make_shared<const FunctionBody>(function_);
}

StatusOr<Operation> AddChoice(const Scope& scope, std::string_view type, const Input* selector,
                              std::span<InnerFunction> branches) {
  std::vector<const InnerFunction*> all;
  for (const InnerFunction& branch : branches) all.push_back(&branch);
  const std::vector<Output> captured = InnerFunction::CapturesOf(all);
  std::vector<FunctionPtr> functions;
  for (InnerFunction& branch : branches) {
    RUNNEL_ASSIGN_OR_RETURN(functions.emplace_back(), branch.Finish(captured));
  }
  Attrs attrs = {{"Tout", DTypesOf(functions[0]->results)}};
  if (selector == nullptr) {
    attrs.Set("f", functions[0]);
    return scope.AddOp(type, {InputList(captured)}, std::move(attrs));
  }
  if (type.ends_with("If")) {
    attrs.Set("then_branch", functions[0]);
    attrs.Set("else_branch", functions[1]);
  } else {
    attrs.Set("branches", functions);
  }
  return scope.AddOp(type, {std::span(selector, 1), InputList(captured)}, std::move(attrs));
}

StatusOr<Operation> AddLoop(const Scope& scope, std::vector<Output> initial,
                            InnerFunction& condition, InnerFunction& body) {
  const std::vector<Output> captured =
      InnerFunction::CapturesOf(std::array<const InnerFunction*, 2>{&condition, &body});
  initial.insert(initial.end(), captured.begin(), captured.end());
  RUNNEL_ASSIGN_OR_RETURN(const FunctionPtr test, condition.Finish(captured));
  RUNNEL_ASSIGN_OR_RETURN(const FunctionPtr step, body.Finish(captured, /*hands_on=*/true));
  return scope.AddOp("While", {InputList(initial)}, {{"cond", test}, {"body", step}});
}

}  // namespace runnel::internal
