// The hooks that decide when a job ends.

#include <algorithm>
#include <cmath>

#include "runnel/cc/ops/array_ops.h"
#include "runnel/training/supervisor/hooks/timer.h"
#include "runnel/training/supervisor/number.h"

namespace runnel::training {
namespace {

class StopAtStep : public Hook {
 public:
  explicit StopAtStep(int64_t last_step) : last_step_(last_step) {}

  Status AfterCreateSession(ManagedSession& session) override { return AfterRun(session, {}); }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    if (session.step() >= last_step_) session.RequestStop();
    return OkStatus();
  }

 private:
  const int64_t last_step_;
};

class NanGuard : public Hook {
 public:
  explicit NanGuard(Output loss) : loss_(std::move(loss)) {}

  Status BeforeRun(ManagedSession& /*session*/, RunExtras& extras) override {
    extras.fetches = {loss_};
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> fetched) override {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor losses, fetched[0].ConvertTo(DType::kDouble));
    for (const double loss : *losses.values<double>()) {
      if (!std::isfinite(loss))
        return FailedPrecondition("training has diverged: '", loss_.name(), "' is ", loss,
                                  " in step ", session.step());
    }
    return OkStatus();
  }

 private:
  const Output loss_;
};

class EarlyStopping : public Hook {
 public:
  explicit EarlyStopping(const EarlyStoppingOptions& options)
      : options_(options), timer_({.steps = options.every_steps}) {}

  Status Begin(const Scope& scope) override {
    if (!options_.measure || options_.every_steps < 1 || options_.patience < 1)
      return InvalidArgument(
          "early stopping needs a measure, and every_steps and patience of at least 1");
    state_ = Variable(scope, "early_stopping", {static_cast<double>(INFINITY), 0.0},
                      {.trainable = false, .dtype = DType::kDouble});
    new_state_ = ops::Placeholder(scope, DType::kDouble, {.shape = {2}});
    store_ = state_.Assign(scope, new_state_);
    return OkStatus();
  }

  Status AfterCreateSession(ManagedSession& session) override {
    timer_.Restart(session.step());
    RUNNEL_ASSIGN_OR_RETURN(const Tensor state, session.raw().Fetch(state_));
    least_ = state.values<double>()->front();
    misses_ = state.values<double>()->back();
    StopIfOutOfPatience(session);
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    if (!timer_.IsDue(session.step())) return OkStatus();
    timer_.Restart(session.step());
    RUNNEL_ASSIGN_OR_RETURN(const double figure, options_.measure(session.raw()));
    RUNNEL_RETURN_IF_ERROR(session.summary_writer().Scalar(options_.tag, figure, session.step()));
    const double cost = options_.higher_is_better ? -figure : figure;
    const bool is_better = cost < least_ - options_.margin;
    least_ = is_better ? cost : least_;
    misses_ = is_better ? 0 : misses_ + 1;
    StopIfOutOfPatience(session);
    return session.raw().RunTarget(store_, {{new_state_, {least_, misses_}}});
  }

 private:
  void StopIfOutOfPatience(ManagedSession& session) const {
    if (misses_ >= static_cast<double>(options_.patience)) session.RequestStop();
  }

  const EarlyStoppingOptions options_;
  Timer timer_;
  // The best figure so far, negated if higher is better, and how many have come since.
  double least_ = 0;
  double misses_ = 0;
  // Holds both.
  Variable state_;
  Output new_state_;
  Operation store_;
};

}  // namespace

std::shared_ptr<Hook> StopAtStepHook(int64_t last_step) {
  return std::make_shared<StopAtStep>(last_step);
}

std::shared_ptr<Hook> NanGuardHook(const Output& loss) { return std::make_shared<NanGuard>(loss); }

std::shared_ptr<Hook> EarlyStoppingHook(const EarlyStoppingOptions& options) {
  return std::make_shared<EarlyStopping>(options);
}

}  // namespace runnel::training
