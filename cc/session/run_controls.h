// From the options of a run to what its steps see.

#pragma once

#include <set>
#include <stop_token>

#include "runnel/cc/session/step_profile.h"
#include "runnel/core/base/duration.h"
#include "runnel/core/distributed/rendezvous.h"
#include "runnel/core/framework/run_control.h"

namespace runnel::internal {

Status SetControls(Duration timeout, const std::stop_token& cancellation,
                   const Rendezvous* rendezvous, RunControl& control);

// Fills what a request asks to be told of its steps.
class StepRecorder final : public StepObserver {
 public:
  // Either may be null.
  StepRecorder(std::vector<KernelUse>* uses, std::vector<StepProfile>* profile);

  void StepBegins() override;
  void StepRan(const KernelCall& call, std::string_view provider) override;

 private:
  struct OpenStep {
    double start;
    double inside = 0;
  };

  double Now() const;

  std::vector<KernelUse>* const uses_;
  std::vector<StepProfile>* const profile_;
  const double start_;
  std::set<std::pair<std::string, std::string_view>> seen_;
  std::vector<OpenStep> open_;
};

}  // namespace runnel::internal
