// What follows a validation figure in an eager loop. hooks.h has the same for a supervised job.
//
//   const EarlyStopping stopping(s, {.patience = 3, .keep_best = model});
//   while (!stopping.ShouldStop()) {
//     TrainOneEpoch();
//     RUNNEL_RETURN_IF_ERROR(stopping.Update(ValidationLoss()));
//   }
//
// Each keeps its state in variables, so a Saver saves and restores it. Copies share that state.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "runnel/training/optimizers/model_weights.h"

namespace runnel::training {

class RateReducer;
class Stopper;

struct StoppingOptions {
  bool higher_is_better = false;
  // It stops after this many figures in a row that beat the best by no more than the margin.
  int64_t patience = 5;
  double margin = 0;
  // If set, it keeps a copy of these weights as they were at the best figure.
  std::optional<ModelWeights> keep_best = {};
};

class EarlyStopping {
 public:
  explicit EarlyStopping(const Scope& scope, const StoppingOptions& options = {},
                         Location location = Location::current());

  // Takes the latest figure: a number or an eager scalar. NaN is never the best. The update that
  // runs out of patience also puts the best weights back.
  Status Update(const Input& figure, Location location = Location::current()) const;
  // Also true if the options or the Scope are wrong, which the Scope's status then says.
  bool ShouldStop(Location location = Location::current()) const;
  // The best figure so far. Before the first, the worse of the infinities.
  double best(Location location = Location::current()) const;
  // Puts the best weights back, for a loop that may have ended for another reason. If so, a model
  // that was restored must have been called since, so that it has its weights.
  Status RestoreBest(Location location = Location::current()) const;

 private:
  std::shared_ptr<Stopper> stopper_;
};

struct PlateauOptions {
  // The rate to begin with.
  double learning_rate = 0.001;
  bool higher_is_better = false;
  // The rate is multiplied by `factor` after `patience` figures in a row that beat the best by no
  // more than the margin.
  double factor = 0.1;
  int64_t patience = 10;
  double margin = 1e-4;
  // How many figures go by after a reduction, before it counts again.
  int64_t cooldown = 0;
  double min_learning_rate = 0;
};

// Keras's ReduceLROnPlateau.
class ReduceOnPlateau {
 public:
  explicit ReduceOnPlateau(const Scope& scope, const PlateauOptions& options = {},
                           Location location = Location::current());

  // A double scalar, to give to an optimizer as its learning rate.
  const Variable& rate() const;
  // As EarlyStopping's. In a graph, a hook does this.
  Status Update(const Input& figure, Location location = Location::current()) const;

 private:
  friend class RateReducer;
  std::shared_ptr<RateReducer> reducer_;
};

}  // namespace runnel::training
