// The variables that a Function creates. They live outside it, and each later trace finds them
// again.

#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "runnel/cc/scope_state.h"

namespace runnel::internal {

// What all the traces of one Function share.
struct VariableStore {
  std::recursive_mutex mutex;
  // By their root, the name that was asked for, and how often it had been before in that trace.
  std::map<std::tuple<std::shared_ptr<Model>, std::string, int>, Variable> variables;
};

// For one trace.
class FunctionVariables {
 public:
  // `inputs` has the values of this call, which an initial value may depend on.
  FunctionVariables(std::shared_ptr<VariableStore> store, std::vector<GraphBuilder::Capture> inputs)
      : store_(std::move(store)), inputs_(std::move(inputs)) {}

  Variable FindOrCreate(const Scope& scope, const std::string& name, const Input& initial_value,
                        const VariableOptions& options);

  const std::vector<GraphBuilder::Capture>& inputs() const { return inputs_; }

 private:
  StatusOr<Output> Lift(const Scope& root, const Output& value) const;

  const std::shared_ptr<VariableStore> store_;
  const std::vector<GraphBuilder::Capture> inputs_;
  std::map<std::string, int> times_asked_;
};

}  // namespace runnel::internal
