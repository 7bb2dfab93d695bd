// The hooks that print. They fetch on every step: a run with other fetches may be fused, and so
// rounded, differently, and the weights must not depend on the clock.

#include <cstdio>

#include "runnel/training/supervisor/hooks/timer.h"
#include "runnel/training/supervisor/number.h"

namespace runnel::training {
namespace {

using Print = std::function<void(const std::string&)>;

class Logging : public Hook {
 public:
  Logging(std::map<std::string, Output> values, Every every, Print print)
      : values_(std::move(values)), timer_(every), print_(std::move(print)) {}

  Status AfterCreateSession(ManagedSession& session) override {
    timer_.Restart(session.step());
    return timer_.Check();
  }

  Status BeforeRun(ManagedSession& /*session*/, RunExtras& extras) override {
    for (const auto& [name, value] : values_) extras.fetches.emplace_back(value);
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> fetched) override {
    if (!timer_.IsDue(session.step())) return OkStatus();
    timer_.Restart(session.step());
    std::string line = absl::StrCat("step ", session.step());
    for (size_t i = 0; const auto& [name, value] : values_) {
      const StatusOr<double> number = NumberIn(fetched[i]);
      absl::StrAppend(&line, i == 0 ? ": " : ", ", name, " = ",
                      number.ok() ? absl::StrCat(*number) : fetched[i].ToString());
      ++i;
    }
    print_(line);
    return OkStatus();
  }

 private:
  const std::map<std::string, Output> values_;
  Timer timer_;
  const Print print_;
};

class Progress : public Hook {
 public:
  Progress(Output loss, ProgressBarOptions options)
      : loss_(std::move(loss)), options_(std::move(options)) {}

  Status BeforeRun(ManagedSession& session, RunExtras& extras) override {
    if (bar_ == nullptr) bar_ = std::make_unique<ProgressBar>(options_, session.step());
    extras.fetches = {loss_};
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> fetched) override {
    RUNNEL_ASSIGN_OR_RETURN(const double loss, NumberIn(fetched[0]));
    bar_->Update(session.step(), loss);
    return OkStatus();
  }

  Status End(ManagedSession& /*session*/) override {
    bar_.reset();
    return OkStatus();
  }

 private:
  const Output loss_;
  const ProgressBarOptions options_;
  std::unique_ptr<ProgressBar> bar_;
};

void PrintLine(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

}  // namespace

std::shared_ptr<Hook> LoggingHook(const std::map<std::string, Output>& values, Every every,
                                  const Print& print) {
  return std::make_shared<Logging>(values, every, print ? print : PrintLine);
}

std::shared_ptr<Hook> ProgressBarHook(const Output& loss, const ProgressBarOptions& options) {
  return std::make_shared<Progress>(loss, options);
}

}  // namespace runnel::training
