#include "runnel/cc/ops/control_flow.h"

#include <algorithm>

#include "runnel/cc/add_op.h"
#include "runnel/cc/graph_access.h"
#include "runnel/cc/scope_state.h"
#include "runnel/core/base/errors.h"

namespace runnel::ops {
namespace {

using runnel::internal::GraphAccess;
using runnel::internal::GraphBuilder;
using runnel::internal::ScopeState;

// A branch, or one of a loop's two functions, while it is being built.
class InnerFunction {
 public:
  // The shapes of the values are left open here. The While op works them out from the functions.
  InnerFunction(const Scope& outer, std::string_view name, const std::vector<Output>& initial)
      : state_(ScopeState::Of(outer.NewSubScope(name))) {
    state_.builder = std::make_shared<GraphBuilder>(std::make_shared<Graph>(), state_.builder);
    state_.control_dependencies.clear();
    const std::shared_ptr<Graph>& graph = state_.builder->graph();
    function_.graph = graph;
    for (const Output& value : initial) {
      const Endpoint argument = graph->AddArgument(
          state_.model->UniqueNodeName(state_.prefix + "value"), {.dtype = value.dtype()});
      function_.arguments.push_back(argument);
      values_.push_back(GraphAccess::OutputOf(GraphAccess::Wrap(graph, argument.node)));
    }
  }

  Scope scope() const { return ScopeState(state_).ToScope(); }
  const std::vector<Output>& values() const { return values_; }

  Status Return(const std::vector<Output>& results) {
    for (const Output& result : results) {
      RUNNEL_RETURN_IF_ERROR(result.status());
      RUNNEL_ASSIGN_OR_RETURN(function_.results.emplace_back(),
                              state_.builder->Import(GraphAccess::EndpointOf(result)));
    }
    return OkStatus();
  }

  void AddCapturesTo(std::vector<Endpoint>& captured) const {
    for (const GraphBuilder::Capture& capture : state_.builder->captures()) {
      if (std::ranges::count(captured, capture.outer) == 0) captured.push_back(capture.outer);
    }
  }

  // What either function captured travels as further loop variables, which the body hands on.
  StatusOr<std::shared_ptr<const FunctionBody>> Finish(const std::vector<Endpoint>& captured,
                                                       bool is_body) {
    for (const Endpoint outer : captured) {
      RUNNEL_ASSIGN_OR_RETURN(function_.arguments.emplace_back(), state_.builder->Import(outer));
      if (is_body) function_.results.push_back(function_.arguments.back());
    }
    state_.builder->Close();
    return std::make_shared<const FunctionBody>(function_);
  }

 private:
  ScopeState state_;
  FunctionBody function_;
  std::vector<Output> values_;
};

void AppendOutputs(const Scope& scope, const std::vector<Endpoint>& values,
                   std::vector<Output>& outputs) {
  const std::shared_ptr<Graph>& graph = ScopeState::Of(scope).builder->graph();
  for (const Endpoint value : values)
    outputs.push_back(GraphAccess::OutputOf(GraphAccess::Wrap(graph, value.node), value.index));
}

std::vector<Output> ResultsOf(const Scope& scope, const StatusOr<Operation>& added, size_t count) {
  const Operation operation =
      added.ok() ? *added : runnel::internal::FailWith(ScopeState::Of(scope), added.status());
  std::vector<Output> outputs(operation.ok() ? count : std::max<size_t>(count, 1));
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i] = operation.output(i);
  return outputs;
}

using AddChoice = std::function<Operation(const std::vector<Function>& branches,
                                          const InputList& captured, Attrs attrs)>;

// Builds the branches, each of which takes all that any of them captured.
std::vector<Output> Choose(const Scope& scope, const std::vector<Branch>& branches,
                           Location location, const AddChoice& add) {
  size_t count = 0;
  const StatusOr<Operation> added = [&]() -> StatusOr<Operation> {
    if (branches.empty() || std::ranges::count(branches, false, &Branch::operator bool) > 0) {
      return scope.Fail(InvalidArgument("a branch is missing"), location);
    }
    std::vector<InnerFunction> inner;
    std::vector<Endpoint> captured;
    for (const Branch& branch : branches) {
      InnerFunction& function = inner.emplace_back(scope, "branch", std::vector<Output>());
      const std::vector<Output> results = branch(function.scope());
      if (inner.size() == 1) count = results.size();
      RUNNEL_RETURN_IF_ERROR(function.Return(results));
      function.AddCapturesTo(captured);
    }
    std::vector<Function> functions;
    for (InnerFunction& function : inner) {
      RUNNEL_ASSIGN_OR_RETURN(functions.emplace_back(),
                              function.Finish(captured, /*is_body=*/false));
    }
    std::vector<Output> inputs;
    AppendOutputs(scope, captured, inputs);
    return add(functions, inputs, {{"Tout", DTypesOf(functions[0]->results)}});
  }();
  return ResultsOf(scope, added, count);
}

StatusOr<Operation> AddLoop(const Scope& scope, std::span<const Input> initial,
                            const LoopCondition& condition, const LoopBody& body,
                            Location location) {
  if (initial.empty() || !condition || !body) {
    return scope.Fail(InvalidArgument("a loop needs a value, a condition and a body"), location);
  }
  const Scope inside = scope.NewSubScope("while");
  std::vector<Output> inputs;
  for (const Input& value : initial) {
    inputs.push_back(inside.AsOutput(value, DType::kInvalid, location));
    RUNNEL_RETURN_IF_ERROR(inputs.back().status());
  }
  InnerFunction test(inside, "cond", inputs);
  RUNNEL_RETURN_IF_ERROR(test.Return({condition(test.scope(), test.values())}));
  InnerFunction step(inside, "body", inputs);
  const std::vector<Output> next = body(step.scope(), step.values());
  RUNNEL_RETURN_IF_ERROR(step.Return(next));
  if (next.size() != initial.size()) {
    return scope.Fail(InvalidArgument("the loop has ", initial.size(),
                                      " values, but its body returns ", next.size()),
                      location);
  }

  std::vector<Endpoint> captured;
  test.AddCapturesTo(captured);
  step.AddCapturesTo(captured);
  AppendOutputs(scope, captured, inputs);
  RUNNEL_ASSIGN_OR_RETURN(const auto test_function, test.Finish(captured, /*is_body=*/false));
  RUNNEL_ASSIGN_OR_RETURN(const auto step_function, step.Finish(captured, /*is_body=*/true));
  return scope.AddOp("While", {InputList(inputs)},
                     {{"cond", test_function}, {"body", step_function}}, location);
}

}  // namespace

std::vector<Output> While(const Scope& scope, const InputList& initial,
                          const LoopCondition& condition, const LoopBody& body, Location location) {
  const std::span<const Input> values = initial;
  return ResultsOf(scope, AddLoop(scope, values, condition, body, location), values.size());
}

std::vector<Output> If(const Scope& scope, const Input& condition, const Branch& if_true,
                       const Branch& if_false, Location location) {
  return Choose(scope, {if_true, if_false}, location,
                [&](const auto& branches, const InputList& captured, Attrs attrs) {
                  attrs.Set("then_branch", branches[0]);
                  attrs.Set("else_branch", branches[1]);
                  return scope.AddOp("If", {std::span(&condition, 1), captured}, std::move(attrs),
                                     location);
                });
}

std::vector<Output> Case(const Scope& scope, const Input& index,
                         const std::vector<Branch>& branches, Location location) {
  return Choose(scope, branches, location,
                [&](const auto& functions, const InputList& captured, Attrs attrs) {
                  attrs.Set("branches", functions);
                  return scope.AddOp("Case", {std::span(&index, 1), captured}, std::move(attrs),
                                     location);
                });
}

std::vector<Output> Call(const Scope& scope, const Branch& function, Location location) {
  return Choose(scope, {function}, location,
                [&](const auto& functions, const InputList& captured, Attrs attrs) {
                  attrs.Set("f", functions[0]);
                  return scope.AddOp("StatefulPartitionedCall", {captured}, std::move(attrs),
                                     location);
                });
}

}  // namespace runnel::ops
