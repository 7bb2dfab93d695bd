// The optimizers. A learning rate is a number, or a scalar Output or Variable for a schedule.

#pragma once

#include "runnel/training/optimizer.h"

namespace runnel::training {

struct SgdOptions {
  Input learning_rate = 0.01;
};

// w -= learning_rate * gradient.
class Sgd final : public Optimizer {
 public:
  explicit Sgd(const SgdOptions& options = {}) : options_(options) {}

 private:
  Operation Update(const Scope& scope, const Variable& variable, const Output& gradient) override;

  SgdOptions options_;
};

struct MomentumOptions {
  Input learning_rate = 0.01;
  double momentum = 0.9;
  bool nesterov = false;
};

// velocity = momentum * velocity + gradient, and w -= learning_rate * velocity.
class Momentum final : public Optimizer {
 public:
  explicit Momentum(const MomentumOptions& options = {}) : options_(options) {}

 private:
  Operation Update(const Scope& scope, const Variable& variable, const Output& gradient) override;

  MomentumOptions options_;
};

struct AdamOptions {
  Input learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  // Added to the square root before the bias correction, as in TensorFlow.
  double epsilon = 1e-8;
};

// Kingma and Ba, "Adam: A Method for Stochastic Optimization".
class Adam final : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {}) : options_(options) {}

 private:
  Operation Update(const Scope& scope, const Variable& variable, const Output& gradient) override;
  std::vector<Operation> Finish(const Scope& scope) override;

  // beta1 or beta2 to the power of the step's number.
  Variable Beta1Power(const Scope& scope) { return State(scope, "beta1_power", options_.beta1); }
  Variable Beta2Power(const Scope& scope) { return State(scope, "beta2_power", options_.beta2); }

  AdamOptions options_;
};

}  // namespace runnel::training
