// The base of all optimizers: a training step around the update of one variable.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc/gradients/gradients.h"
#include "runnel/training/optimizers/schedules.h"

namespace runnel::training {

struct MinimizeOptions {
  // The trainable variables if unset.
  std::optional<std::vector<Variable>> variables = {};
  // If set, each step adds 1 to it after the updates.
  std::optional<Variable> global_step = {};
  // If set, the gradients first go through ClipByGlobalNorm.
  std::optional<double> clip_norm = {};
};

// Takes a training step, or in a graph adds the ops of one. What an optimizer remembers between
// steps is kept in global variables, which it creates on first use. So in a graph, call Minimize or
// Apply before making the initializer or the Supervisor. It serves one root Scope, and one thread
// at a time.
//
// Given a failed Output, it changes nothing. Eagerly, the first step that fails is also printed,
// and the model is neither saved nor exported until the Scope's status has been taken.
//
// A gradient in rows changes only those rows, of the variable and of what is remembered for it.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // One step down the gradient of `loss`. It is an error if none of the variables has a gradient.
  // Under an eager Scope, a GradientTape must have recorded the loss.
  Operation Minimize(const Scope& scope, const Output& loss, const MinimizeOptions& options = {},
                     Location location = Location::current());

  // The same, with gradients that the caller has computed or changed.
  Operation Apply(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                  const std::optional<Variable>& global_step = {},
                  Location location = Location::current());

 protected:
  explicit Optimizer(const LearningRate& learning_rate) : learning_rate_(learning_rate) {}

  // Creates the state that Update will use for the variable, and checks the options. If that fails
  // for any variable, nothing is updated.
  virtual Status Prepare(const Scope& /*scope*/, const Variable& /*variable*/) {
    return OkStatus();
  }
  // Updates one variable. The rate is a scalar of its type.
  virtual Operation Update(const Scope& scope, const GradientAndVariable& step,
                           const Output& rate) = 0;
  // What a step does once, after the updates.
  virtual std::vector<Operation> Finish(const Scope& /*scope*/) { return {}; }

  // The variable "VARIABLE/name", which has the same shape and starts full of that number.
  Variable Slot(const Scope& scope, const Variable& variable, const std::string& name,
                double initial = 0);
  // A variable of the optimizer as a whole.
  Variable State(const Scope& scope, const std::string& name, const Input& initial_value);

  // A setting, converted to the variable's type.
  static Output AsTypeOf(const Scope& scope, const Input& setting, const Variable& variable);

 private:
  friend class DataParallel;

  // What a wrapper changes: the gradients before they are clipped, and who applies them.
  virtual std::vector<GradientAndVariable> Combine(const Scope& /*scope*/,
                                                   std::vector<GradientAndVariable> gradients) {
    return gradients;
  }
  virtual Optimizer& Updater() { return *this; }

  Operation TakeStep(const Scope& scope, const std::vector<GradientAndVariable>& gradients,
                     const std::optional<Variable>& global_step);
  Status Check(const Scope& scope, const std::vector<GradientAndVariable>& gradients);
  // `trained` is the variable that it is for, if any.
  Variable NewState(const Scope& root, const std::string& name, const Variable* trained,
                    const Input& initial_value);
  Status ReportTrained(const Scope& scope);

  // Its place among the optimizers that the thread has made. A copy has a place of its own.
  struct Serial {
    Serial();
    Serial(const Serial& other);
    Serial& operator=(const Serial&) = default;
    int64_t value;
  };

  Serial serial_;
  // Its number among the Scope's owners of state, once it has any, and the name of its first.
  std::optional<int> owner_;
  std::string algorithm_;
  // The variables that it has been given, by their nodes, and those that the Scope has yet to hear
  // of.
  std::map<const void*, Variable> trained_;
  std::vector<Variable> unreported_;

  LearningRate learning_rate_;
  std::map<std::string, Variable> state_;
  // By a variable's node and the slot's name, each with that variable, which keeps the node alive.
  std::map<std::pair<const void*, std::string>, std::pair<Variable, Variable>> slots_;
};

}  // namespace runnel::training
