// A variable for each weight of a model, such as its average or the sum of its gradients.

#pragma once

#include <map>
#include <string>

#include "runnel/cc/variables/variable.h"

namespace runnel::training {

// A name that a Scope accepts. A loaded model's variable may have any.
std::string ValidName(std::string name);

// The variables "OWNER/WEIGHT", which are saved but not trained. Each is made at its first use.
class WeightCopies {
 public:
  explicit WeightCopies(const Variable& owner) : prefix_(owner.name() + "/") {}

  // It has the weight's type and shape. It begins as zeros, or with `is_eager_copy` and under an
  // eager Scope, as the weight.
  Variable Of(const Scope& scope, const Variable& weight, bool is_eager_copy);

  // An error if a restore has left a copy waiting for a weight that is not made yet.
  Status CheckNoneWaits(const Scope& scope) const;

 private:
  std::string prefix_;
  // By a weight's node, each with that weight, which keeps the node alive.
  std::map<const Node*, std::pair<Variable, Variable>> copies_;
};

}  // namespace runnel::training
