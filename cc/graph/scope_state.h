// What is behind a Scope.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/graph/graph_builder.h"
#include "runnel/cc/graph/scope.h"
#include "runnel/core/base/function_ref.h"

namespace runnel::internal {

class FunctionVariables;

// Lets the ops of a gradient use values from inside the function that they differentiate.
struct Translation {
  const Graph* from;
  std::function<Output(const Output&)> translate;
  std::shared_ptr<const Translation> enclosing;
};

struct ScopeState {
  std::shared_ptr<RootState> root_state;
  std::shared_ptr<GraphBuilder> builder;
  // The names that sub-scopes of this prefix have taken. A node may be called like a sub-scope.
  std::shared_ptr<NameTable> sub_scopes;
  // Empty, or ends with a slash.
  std::string prefix = {};
  std::string op_name = {};
  // Whether the prefix and the op name have been claimed together, for the next op to use.
  bool name_is_claimed = false;
  std::vector<Operation> control_dependencies = {};
  // Its line is 0 if unset.
  Location location = {};
  // Set while a file is imported, whose errors cite its nodes and no line of Runnel's.
  bool omits_locations = false;
  // Set inside a Function.
  std::shared_ptr<FunctionVariables> function_variables = {};
  std::shared_ptr<const Translation> translation = {};
  std::string device = {};
  // If set, it gives the device of each new variable that is not local, from its size in bytes.
  std::shared_ptr<const std::function<std::string(double)>> variable_placer = {};

  static const ScopeState& Of(const Scope& scope) { return *scope.state_; }
  // With no prefix and no control dependencies.
  static ScopeState For(const std::shared_ptr<GraphBuilder>& builder) {
    return {builder->root_state(), builder, builder->sub_scopes()};
  }
  Scope ToScope() && { return Scope(std::make_shared<ScopeState>(std::move(*this))); }

  // For the outermost builder, where variables live.
  Scope Root() const;
  GraphBuilder& RootBuilder() const;
  // It differs from `root_state` only while a Function is traced under an eager Scope.
  RootState& OutermostState() const { return *RootBuilder().root_state(); }

  // `value`, which must be ok, as the ops of this scope see it.
  StatusOr<Output> Import(Output value) const;

  Location Blamed(Location caller) const {
    return location.line() != 0 || omits_locations ? location : caller;
  }
};

// While it lives, operators on this thread add their ops with `scope`. Otherwise, they would put a
// sum of two values from outside a function outside it too, and read its variables only once.
class UsingScope {
 public:
  // For a root Scope's own ops, such as a variable's initializer, while a Function is traced.
  enum Outside { kOutsideFunctions };

  explicit UsingScope(const Scope& scope);
  UsingScope(const Scope& root, Outside);
  ~UsingScope();
  UsingScope(const UsingScope&) = delete;
  UsingScope& operator=(const UsingScope&) = delete;

  // Null if there is none.
  static const ScopeState* Current();

  // If this thread is tracing a Function, and `scope` is a root whose state the Function can use,
  // the innermost scope of the trace. Otherwise null. What touches state goes there, since it must
  // happen at each call.
  static const ScopeState* TraceInside(const GraphBuilder& scope);

 private:
  const Scope scope_;
  const ScopeState* const previous_;
  const ScopeState* const previous_trace_;
};

// Records the error as it is, and returns an Operation that carries it.
Operation FailWith(const ScopeState& scope, const Status& error);

// The builder that made an op, or null if the op failed or every Scope of that builder is gone.
std::shared_ptr<GraphBuilder> BuilderOf(const Operation& operation);

}  // namespace runnel::internal
