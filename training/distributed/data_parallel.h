// Synchronous data-parallel training over MPI ranks.

#pragma once

#include <concepts>
#include <memory>
#include <vector>

#include "runnel/training/distributed/world.h"
#include "runnel/training/optimizers/optimizer.h"

namespace runnel::training {

struct DataParallelOptions {
  // Smaller gradients travel together, in exchanges of up to this size. Larger ones go alone.
  int64_t bucket_bytes = 1 << 20;
};

// An optimizer that first averages the gradients of all ranks, so that each takes the same step.
// Clipping comes after that. A gradient in rows stays so.
//
//   training::DataParallel adam(world, training::Adam({.learning_rate = 1e-3}));
class DataParallel final : public Optimizer {
 public:
  template <std::derived_from<Optimizer> Inner>
  DataParallel(const World& world, Inner inner, const DataParallelOptions& options = {})
      : Optimizer(0),
        world_(world),
        inner_(std::make_unique<Inner>(std::move(inner))),
        options_(options) {}

 private:
  std::vector<GradientAndVariable> Combine(const Scope& scope,
                                           std::vector<GradientAndVariable> gradients) override;
  Optimizer& Updater() override { return *inner_; }
  Operation Update(const Scope& scope, const GradientAndVariable& step,
                   const Output& rate) override {
    return inner_->Update(scope, step, rate);
  }

  World world_;
  std::unique_ptr<Optimizer> inner_;
  DataParallelOptions options_;
};

}  // namespace runnel::training
