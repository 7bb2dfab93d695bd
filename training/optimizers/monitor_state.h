// What is behind the monitors of an eager loop, and behind the hooks of a supervised job.
//
// Each works on its own copy of the saved state, which Load fetches and Record stores. So workers
// that share one model do not count each other's figures.

#pragma once

#include <vector>

#include "runnel/cc/variables/resource_store.h"
#include "runnel/training/optimizers/monitors.h"
#include "runnel/training/optimizers/weight_copies.h"

namespace runnel::training {

// Follows the best figure, and counts those that have come since.
class Monitor {
 public:
  const Scope& scope() const { return scope_; }
  // An error if the options are wrong.
  Status Load(const internal::ResourceStore& store);
  double best() const { return higher_is_better_ ? -numbers_[kLeast] : numbers_[kLeast]; }

 protected:
  // The first is the best figure, negated if higher is better.
  enum { kLeast, kMisses, kCooldown };

  // `mistake` is what is wrong with the options, if anything.
  Monitor(const Scope& scope, std::string_view name, size_t num_numbers, bool higher_is_better,
          double margin, const Status& mistake);

  // Returns whether the figure is the new best.
  bool Count(double figure);
  Status Store(const internal::ResourceStore& store) const;

  Scope scope_;
  bool higher_is_better_;
  double margin_;
  Status mistake_;
  std::vector<double> numbers_;
  Variable saved_;
};

class Stopper : public Monitor {
 public:
  Stopper(const Scope& scope, const StoppingOptions& options);

  // For the weights that the model has now. A graph needs them before it is initialized.
  Status MakeCopies(const Scope& scope);
  // Unless it `owns_model`, it leaves the weights and their copies alone.
  Status Record(const internal::ResourceStore& store, double figure, bool owns_model);
  bool is_out_of_patience() const { return numbers_[kMisses] >= static_cast<double>(patience_); }
  // Does nothing unless it has kept any.
  Status RestoreBest(const internal::ResourceStore& store) const;

 private:
  int64_t patience_;
  std::optional<ModelWeights> model_;
  WeightCopies all_copies_;
  std::vector<const Node*> weights_;
  std::vector<const Node*> copies_;
};

class RateReducer : public Monitor {
 public:
  RateReducer(const Scope& scope, const PlateauOptions& options);
  static RateReducer& Of(const ReduceOnPlateau& plateau) { return *plateau.reducer_; }

  const Variable& rate() const { return rate_; }
  Status Record(const internal::ResourceStore& store, double figure);

 private:
  PlateauOptions options_;
  Variable rate_;
};

}  // namespace runnel::training
