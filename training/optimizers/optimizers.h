// The optimizers. Their updates are TensorFlow's.

#pragma once

#include "runnel/training/optimizers/optimizer.h"

namespace runnel::training {

struct SgdOptions {
  LearningRate learning_rate = 0.01;
};

// w -= learning_rate * gradient.
class Sgd final : public Optimizer {
 public:
  explicit Sgd(const SgdOptions& options = {}) : Optimizer(options.learning_rate) {}

 private:
  Operation Update(const Scope& scope, const GradientAndVariable& step,
                   const Output& rate) override;
};

struct MomentumOptions {
  LearningRate learning_rate = 0.01;
  double momentum = 0.9;
  bool nesterov = false;
};

// velocity = momentum * velocity + gradient, and w -= learning_rate * velocity.
class Momentum final : public Optimizer {
 public:
  explicit Momentum(const MomentumOptions& options = {})
      : Optimizer(options.learning_rate), options_(options) {}

 private:
  Status Prepare(const Scope& scope, const Variable& variable) override;
  Operation Update(const Scope& scope, const GradientAndVariable& step,
                   const Output& rate) override;

  MomentumOptions options_;
};

struct AdamOptions {
  LearningRate learning_rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  // Added to the square root before the bias correction, as in TensorFlow.
  double epsilon = 1e-8;
};

// Kingma and Ba, "Adam: A Method for Stochastic Optimization".
class Adam : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {}) : Adam(options, 0) {}

 private:
  friend class AdamW;
  Adam(const AdamOptions& options, double weight_decay)
      : Optimizer(options.learning_rate), options_(options), weight_decay_(weight_decay) {}

  Status Prepare(const Scope& scope, const Variable& variable) final;
  Operation Update(const Scope& scope, const GradientAndVariable& step, const Output& rate) final;
  Operation UpdateRows(const Scope& scope, const GradientAndVariable& step, const Output& rate);
  std::vector<Operation> Finish(const Scope& scope) final;

  // beta1 or beta2 to the power of the step's number.
  Variable Beta1Power(const Scope& scope) { return State(scope, "beta1_power", options_.beta1); }
  Variable Beta2Power(const Scope& scope) { return State(scope, "beta2_power", options_.beta2); }

  AdamOptions options_;
  double weight_decay_;
};

struct AdamWOptions {
  LearningRate learning_rate = 0.001;
  double weight_decay = 0.004;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

// w -= learning_rate * weight_decay * w, and then a step of Adam.
class AdamW final : public Adam {
 public:
  explicit AdamW(const AdamWOptions& options = {})
      : Adam({options.learning_rate, options.beta1, options.beta2, options.epsilon},
             options.weight_decay) {}
};

struct AdagradOptions {
  LearningRate learning_rate = 0.01;
  double initial_accumulator = 0.1;
  double epsilon = 1e-7;
};

// squares += gradient^2, and w -= learning_rate * gradient / (sqrt(squares) + epsilon).
class Adagrad final : public Optimizer {
 public:
  explicit Adagrad(const AdagradOptions& options = {})
      : Optimizer(options.learning_rate), options_(options) {}

 private:
  Status Prepare(const Scope& scope, const Variable& variable) override;
  Operation Update(const Scope& scope, const GradientAndVariable& step,
                   const Output& rate) override;

  AdagradOptions options_;
};

struct RmsPropOptions {
  LearningRate learning_rate = 0.001;
  double rho = 0.9;
  double momentum = 0;
  // Added under the square root.
  double epsilon = 1e-7;
};

// Divides the gradient by the root of a moving mean of its square, which starts at zero.
class RmsProp final : public Optimizer {
 public:
  explicit RmsProp(const RmsPropOptions& options = {})
      : Optimizer(options.learning_rate), options_(options) {}

 private:
  Status Prepare(const Scope& scope, const Variable& variable) override;
  Operation Update(const Scope& scope, const GradientAndVariable& step,
                   const Output& rate) override;

  RmsPropOptions options_;
};

struct FtrlOptions {
  LearningRate learning_rate = 0.01;
  double learning_rate_power = -0.5;
  double initial_accumulator = 0.1;
  double l1 = 0;
  double l2 = 0;
};

// McMahan et al., "Ad Click Prediction: a View from the Trenches". `l1` makes weights exactly zero.
class Ftrl final : public Optimizer {
 public:
  explicit Ftrl(const FtrlOptions& options = {})
      : Optimizer(options.learning_rate), options_(options) {}

 private:
  Status Prepare(const Scope& scope, const Variable& variable) override;
  Operation Update(const Scope& scope, const GradientAndVariable& step,
                   const Output& rate) override;

  FtrlOptions options_;
};

}  // namespace runnel::training
