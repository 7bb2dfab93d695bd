// The hooks that end a job at a step, or when it diverges.

#include <cmath>

#include "runnel/core/base/errors.h"
#include "runnel/training/supervisor/hooks/hooks.h"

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

}  // namespace

std::shared_ptr<Hook> StopAtStepHook(int64_t last_step) {
  return std::make_shared<StopAtStep>(last_step);
}

std::shared_ptr<Hook> NanGuardHook(const Output& loss) { return std::make_shared<NanGuard>(loss); }

}  // namespace runnel::training
