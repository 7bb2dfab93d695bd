// The variables and tables that a Function creates. They live outside it, and each later trace
// finds them again.

#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "runnel/cc/graph/scope_state.h"

namespace runnel::internal {

// What all the traces of one Function share.
struct FunctionResources {
  // Their root, the name that was asked for, and how often it had been before in that trace.
  using Request = std::tuple<std::shared_ptr<RootState>, std::string, int>;

  const int64_t serial = NextSerial(OwnerKind::kFunction);
  std::recursive_mutex mutex;
  std::map<Request, Variable> variables;
  std::map<Request, Operation> tables;
  // Its number as an owner of state, in each root.
  std::map<std::shared_ptr<RootState>, int> owners;
};

// For one trace.
class FunctionVariables {
 public:
  // `inputs` has the values of this call, which an initial value may depend on.
  FunctionVariables(std::shared_ptr<FunctionResources> resources,
                    std::vector<GraphBuilder::Capture> inputs)
      : resources_(std::move(resources)), inputs_(std::move(inputs)) {}

  Variable FindOrCreate(const Scope& scope, const std::string& name, const Input& initial_value,
                        const VariableOptions& options);
  // `create` is given the root's state, and the table's key if the Function is its owner.
  Operation FindOrCreateTable(
      const ScopeState& scope, const std::string& name,
      FunctionRef<Operation(const ScopeState& root, const std::optional<StateKey>& key)> create);

  // An initial value that was traced, computed again in the root. An error is recorded in `scope`.
  Input Lift(const Scope& scope, const std::string& name, const Input& initial_value) const;

  const std::vector<GraphBuilder::Capture>& inputs() const { return inputs_; }

 private:
  FunctionResources::Request NextRequest(const Scope& root, const std::string& name);
  StatusOr<std::optional<StateKey>> KeyFor(const Scope& root,
                                           const FunctionResources::Request& request) const;
  StatusOr<Output> Lift(const Scope& root, const Output& value) const;

  const std::shared_ptr<FunctionResources> resources_;
  const std::vector<GraphBuilder::Capture> inputs_;
  std::map<std::string, int> times_asked_;
};

}  // namespace runnel::internal
