// Copies and averages the weights of whole models, eagerly, in a Function or in a graph.

#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <vector>

#include "runnel/cc/variables/variable.h"

namespace runnel::training {

class WeightCopies;

// The floating-point variables of a layer, of a loaded model or of a list, trainable or not. A
// layer is asked each time, so it may make its weights later.
class ModelWeights {
 public:
  ModelWeights(const std::vector<Variable>& variables);
  ModelWeights(std::initializer_list<Variable> variables) : ModelWeights(std::vector(variables)) {}
  template <typename Model>
    requires requires(const Model& model) {
      { model.variables() } -> std::convertible_to<std::vector<Variable>>;
    }
  ModelWeights(const Model& model) : variables_([model] { return model.variables(); }) {}

  std::vector<Variable> Get() const;

 private:
  std::function<std::vector<Variable>()> variables_;
};

// Gives each weight of `to` the value of the one in the same place of `from`. Both models must have
// made their weights. If any differ in type or shape, none changes.
Operation CopyWeights(const Scope& scope, const ModelWeights& from, const ModelWeights& to,
                      Location location = Location::current());

// The same, but moves each only that share of the way: to += share * (from - to).
Operation BlendWeights(const Scope& scope, const ModelWeights& from, const ModelWeights& to,
                       double share, Location location = Location::current());

struct MovingAverageOptions {
  // The share of the average that an update keeps.
  double decay = 0.99;
};

// An exponential moving average of a model's weights, in variables that checkpoints hold. Copies
// share it. It serves one thread at a time.
class MovingAverage {
 public:
  MovingAverage(const Scope& scope, const ModelWeights& model,
                const MovingAverageOptions& options = {}, Location location = Location::current());

  // Call it after each training step. The first takes the weights as they are.
  Operation Update(const Scope& scope, Location location = Location::current()) const;
  // Exchanges the weights and their averages: once to evaluate or export, and again to train on.
  // Before the first Update it changes nothing.
  Operation Swap(const Scope& scope, Location location = Location::current()) const;

 private:
  ModelWeights model_;
  double decay_;
  Variable updates_;
  std::shared_ptr<WeightCopies> averages_;
};

}  // namespace runnel::training
