#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runnel/cc/variable.h"

namespace runnel::training {

struct GradientAndVariable {
  // If it is empty, the variable is left alone.
  Output gradient;
  Variable variable;
};

struct MinimizeOptions {
  // The trainable variables if unset.
  std::optional<std::vector<Variable>> variables = {};
  // If set, each step adds 1 to it after the updates.
  std::optional<Variable> global_step = {};
};

// Adds the ops of a training step to one graph. What an optimizer remembers between steps is kept
// in global variables, which it creates on first use. So call Minimize or Apply before making the
// initializer, the Saver or the Supervisor. Given a failed Output, it adds nothing.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // An op that takes one step down the gradient of `loss`. It is an error if none of the variables
  // has a gradient.
  Operation Minimize(const Scope& scope, const Output& loss, const MinimizeOptions& options = {},
                     Location location = Location::current());

  // The same, with gradients that the caller has computed or changed.
  Operation Apply(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                  const std::optional<Variable>& global_step = {},
                  Location location = Location::current());

 protected:
  // Adds the op that updates one variable.
  virtual Operation Update(const Scope& scope, const Variable& variable,
                           const Output& gradient) = 0;

  // Adds what a step does once, after the updates.
  virtual std::vector<Operation> Finish(const Scope& /*scope*/) { return {}; }

  // The variable "VARIABLE/name", which starts as zeros of the same shape.
  Variable Slot(const Scope& scope, const Variable& variable, const std::string& name);

  // A variable of the optimizer as a whole.
  Variable State(const Scope& scope, const std::string& name, const Input& initial_value);

  // A setting such as the learning rate, converted to the variable's type.
  static Output AsTypeOf(const Scope& scope, const Input& setting, const Variable& variable);

 private:
  std::map<std::string, Variable> variables_;
};

}  // namespace runnel::training
