#include "runnel/cc/ops/control_flow.h"

#include <algorithm>

#include "runnel/cc/eager/replay.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/inner_function.h"
#include "runnel/core/base/errors.h"

namespace runnel::ops {
namespace {

using runnel::internal::InnerFunction;
using runnel::internal::ScopeState;
using Outputs = std::vector<Output>;

Outputs Failures(const Scope& scope, const Status& error, size_t count) {
  return Outputs(std::max<size_t>(count, 1),
                 runnel::internal::FailWith(ScopeState::Of(scope), error).output(0));
}

Outputs ResultsOf(const Scope& scope, const StatusOr<Operation>& added, size_t count) {
  const Status status = added.ok() ? added->status() : added.status();
  if (!status.ok()) return Failures(scope, status, count);
  Outputs outputs = runnel::internal::OutputsOf(*added, count);
  outputs.resize(count);
  return outputs;
}

// A failure is recorded with the caller's location, unless an op has done that already.
template <typename T>
Status Blamed(const Scope& scope, const Output& operand, const StatusOr<T>& result) {
  return operand.ok() ? scope.Fail(result.status()).status() : result.status();
}

Outputs ChooseEagerly(const Scope& scope, bool is_index, const Input& selector,
                      const std::vector<Branch>& branches) {
  const Output value = scope.AsOutput(selector);
  const StatusOr<size_t> chosen = runnel::internal::ChosenBranch(value, is_index, branches.size());
  if (chosen.ok()) return branches[*chosen](scope);
  // Tracing a branch tells how many results are expected, and runs nothing.
  const Status error = Blamed(scope, value, chosen);
  return Failures(scope, error, InnerFunction(scope, "branch").Build(branches[0]).size());
}

Outputs Choose(const Scope& scope, std::string_view type, const Input* selector,
               const std::vector<Branch>& branches) {
  if (branches.empty() || std::ranges::count(branches, false, &Branch::operator bool) > 0) {
    return {scope.Fail(InvalidArgument("a branch is missing")).output(0)};
  }
  if (scope.is_eager())
    return selector == nullptr ? branches[0](scope)
                               : ChooseEagerly(scope, type == "Case", *selector, branches);
  std::vector<InnerFunction> inner;
  size_t count = 0;
  for (const Branch& branch : branches) {
    const Outputs results = inner.emplace_back(scope, "branch").Build(branch);
    if (inner.size() == 1) count = results.size();
    if (const Status returned = inner.back().Return(results); !returned.ok())
      return Failures(scope, returned, count);
  }
  return ResultsOf(scope, runnel::internal::AddChoice(scope, type, selector, inner), count);
}

Status CheckNext(const Scope& scope, const Outputs& values, const Outputs& next) {
  for (const Output& value : next) RUNNEL_RETURN_IF_ERROR(value.status());
  if (next.size() != values.size()) {
    return scope
        .Fail(InvalidArgument("the loop has ", values.size(), " values, but its body returns ",
                              next.size()))
        .status();
  }
  for (size_t i = 0; i < next.size(); ++i) {
    if (next[i].dtype() == values[i].dtype()) continue;
    return scope
        .Fail(InvalidArgument("loop variable ", i, " is ", values[i].dtype(),
                              ", but the body returns ", next[i].dtype()))
        .status();
  }
  return OkStatus();
}

Status LoopEagerly(const Scope& scope, Outputs& values, const LoopCondition& condition,
                   const LoopBody& body) {
  while (true) {
    const Output test = condition(scope, values);
    const StatusOr<bool> again = runnel::internal::LoopContinues(test);
    if (!again.ok()) return Blamed(scope, test, again);
    if (!*again) return OkStatus();
    Outputs next = body(scope, values);
    RUNNEL_RETURN_IF_ERROR(CheckNext(scope, values, next));
    values = std::move(next);
  }
}

// The shapes of the values are left open here. The While op works them out from the functions.
Outputs ArgumentsLike(InnerFunction& function, const Outputs& values) {
  Outputs arguments;
  for (const Output& value : values)
    arguments.push_back(function.AddArgument({.dtype = value.dtype()}));
  return arguments;
}

StatusOr<Operation> AddLoop(const Scope& scope, const Outputs& initial,
                            const LoopCondition& condition, const LoopBody& body) {
  const Scope inside = scope.NewSubScope("while");
  InnerFunction test(inside, "cond");
  const Outputs tested = ArgumentsLike(test, initial);
  RUNNEL_RETURN_IF_ERROR(
      test.Return(test.Build([&](const Scope& in) { return Outputs{condition(in, tested)}; })));
  InnerFunction step(inside, "body");
  const Outputs values = ArgumentsLike(step, initial);
  const Outputs next = step.Build([&](const Scope& in) { return body(in, values); });
  RUNNEL_RETURN_IF_ERROR(CheckNext(scope, values, next));
  RUNNEL_RETURN_IF_ERROR(step.Return(next));
  return runnel::internal::AddLoop(scope, initial, test, step);
}

}  // namespace

Outputs While(const Scope& scope, const InputList& initial, const LoopCondition& condition,
              const LoopBody& body, Location location) {
  const Scope s = scope.At(location);
  const std::span<const Input> inputs = initial;
  if (inputs.empty() || !condition || !body) {
    return Failures(
        s, s.Fail(InvalidArgument("a loop needs a value, a condition and a body")).status(),
        inputs.size());
  }
  // The Scope's name is for the loop, not for its first constant.
  ScopeState unnamed = ScopeState::Of(s);
  unnamed.op_name.clear();
  const Scope before = std::move(unnamed).ToScope();
  Outputs values;
  for (const Input& input : inputs) {
    values.push_back(before.AsOutput(input));
    if (!values.back().ok()) return Failures(s, values.back().status(), inputs.size());
  }
  if (!s.is_eager()) return ResultsOf(s, AddLoop(s, values, condition, body), inputs.size());
  const Status status = LoopEagerly(s, values, condition, body);
  return status.ok() ? values : Failures(s, status, inputs.size());
}

Outputs If(const Scope& scope, const Input& condition, const Branch& if_true,
           const Branch& if_false, Location location) {
  return Choose(scope.At(location), "If", &condition, {if_true, if_false});
}

Outputs Case(const Scope& scope, const Input& index, const std::vector<Branch>& branches,
             Location location) {
  return Choose(scope.At(location), "Case", &index, branches);
}

Outputs Call(const Scope& scope, const Branch& function, Location location) {
  return Choose(scope.At(location), "StatefulPartitionedCall", nullptr, {function});
}

}  // namespace runnel::ops
