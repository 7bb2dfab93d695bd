// The hooks that measure the model, to stop early or to lower the learning rate.

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/training/optimizers/monitor_state.h"
#include "runnel/training/supervisor/hooks/timer.h"

namespace runnel::training {
namespace {

internal::ResourceStore StoreOf(const ManagedSession& session) {
  return internal::SessionAccess::StoreOf(session.raw());
}

class Validation : public Hook {
 public:
  Validation(const EarlyStoppingOptions& options, bool stops)
      : options_(options),
        stops_(stops),
        timer_({.steps = options.every_steps}),
        reducer_(options.plateau ? &RateReducer::Of(*options.plateau) : nullptr) {}

  Status Begin(const Scope& scope) override {
    if (!options_.measure || options_.every_steps < 1)
      return InvalidArgument("the hook needs a measure, and every_steps of at least 1");
    if (reducer_ != nullptr && internal::ScopeState::Of(reducer_->scope()).root_state !=
                                   internal::ScopeState::Of(scope).root_state)
      return InvalidArgument("the ReduceOnPlateau belongs to another Scope than the job's");
    if (!stops_) return OkStatus();
    stopper_ = std::make_unique<Stopper>(
        scope, StoppingOptions{options_.higher_is_better, options_.patience, options_.margin,
                               options_.keep_best});
    return stopper_->MakeCopies(scope);
  }

  Status AfterCreateSession(ManagedSession& session) override {
    timer_.Restart(session.step());
    if (reducer_ != nullptr) RUNNEL_RETURN_IF_ERROR(reducer_->Load(StoreOf(session)));
    if (!stops_) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(stopper_->Load(StoreOf(session)));
    if (stopper_->is_out_of_patience()) session.RequestStop();
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    if (!timer_.IsDue(session.step())) return OkStatus();
    timer_.Restart(session.step());
    RUNNEL_ASSIGN_OR_RETURN(const double figure, options_.measure(session.raw()));
    RUNNEL_RETURN_IF_ERROR(session.summary_writer().Scalar(options_.tag, figure, session.step()));
    if (reducer_ != nullptr && session.has_own_variables())
      RUNNEL_RETURN_IF_ERROR(reducer_->Record(StoreOf(session), figure));
    if (!stops_) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(stopper_->Record(StoreOf(session), figure, session.has_own_variables()));
    if (stopper_->is_out_of_patience()) session.RequestStop();
    return OkStatus();
  }

  // A job that ended for another reason may go on later, so it was saved with its last weights.
  Status AfterEnd(ManagedSession& session) override {
    if (!stops_ || !session.has_own_variables()) return OkStatus();
    return stopper_->RestoreBest(StoreOf(session));
  }

 private:
  const EarlyStoppingOptions options_;
  const bool stops_;
  Timer timer_;
  // The options keep it alive.
  RateReducer* const reducer_;
  std::unique_ptr<Stopper> stopper_;
};

}  // namespace

std::shared_ptr<Hook> EarlyStoppingHook(const EarlyStoppingOptions& options) {
  return std::make_shared<Validation>(options, /*stops=*/true);
}

std::shared_ptr<Hook> ReduceOnPlateauHook(const ReduceOnPlateau& plateau,
                                          const PlateauHookOptions& options) {
  return std::make_shared<Validation>(EarlyStoppingOptions{.measure = options.measure,
                                                           .tag = options.tag,
                                                           .every_steps = options.every_steps,
                                                           .plateau = plateau},
                                      /*stops=*/false);
}

}  // namespace runnel::training
