// Builds the functions of calls, branches and loops.

#pragma once

#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/function_ref.h"

namespace runnel::internal {

class InnerFunction {
 public:
  using Outputs = std::vector<Output>;

  InnerFunction(const Scope& outer, std::string_view name);

  Scope scope() const { return ScopeState(state_).ToScope(); }

  // An argument, which comes before those for what is captured.
  Output AddArgument(const ValueInfo& info);

  // Has `build` add ops, and returns what it does. Past the limit of nesting, it gives one failure.
  Outputs Build(FunctionRef<Outputs(const Scope&)> build) const;
  Status Return(const Outputs& results);

  // What the functions of one node captured. Each of them takes it all.
  static Outputs CapturesOf(std::span<const InnerFunction* const> functions);
  // A loop's body also hands that on.
  StatusOr<FunctionPtr> Finish(const Outputs& captured, bool hands_on = false);

 private:
  ScopeState state_;
  FunctionBody function_;
};

// The node for functions that have returned. The selector is null for a call.
StatusOr<Operation> AddChoice(const Scope& scope, std::string_view type, const Input* selector,
                              std::span<InnerFunction> branches);
// It has further outputs, after those for `initial`.
StatusOr<Operation> AddLoop(const Scope& scope, std::vector<Output> initial,
                            InnerFunction& condition, InnerFunction& body);

}  // namespace runnel::internal
