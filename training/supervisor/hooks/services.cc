// The hooks that write to disk. Each does so in the background, one write at a time.

#include <algorithm>
#include <future>

#include "runnel/training/supervisor/global_step.h"
#include "runnel/training/supervisor/hooks/timer.h"

namespace runnel::training {
namespace {

class BackgroundWork {
 public:
  // Waits for the earlier work first. An error stops the job.
  void Start(ManagedSession& session, std::function<Status()> work) {
    Wait();
    pending_ = std::async(std::launch::async, [&session, work = std::move(work)]() mutable {
      // Moved out, so that what it holds is freed when it is done and not when it is waited for.
      const Status status = CatchExceptions(std::exchange(work, {}));
      if (!status.ok()) session.coordinator().RequestStop(status);
    });
  }

  void Wait() {
    if (pending_.valid()) pending_.get();
  }

 private:
  std::future<void> pending_;
};

// It acts after a step, or by the clock alone while only other sessions take steps.
class PeriodicHook : public Hook {
 public:
  explicit PeriodicHook(Every every) : timer_(every) {}

  Status AfterCreateSession(ManagedSession& session) override {
    RUNNEL_RETURN_IF_ERROR(timer_.Check());
    timer_.Restart(session.step());
    if (timer_.every().time < kForever) {
      const double look_every = std::clamp(timer_.every().time.seconds() / 4, 0.01, 1.0);
      session.StartService(Duration::Seconds(look_every),
                           [this, &session] { return AfterRun(session, {}); });
    }
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    if (!timer_.IsDue(session.step())) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(Act(session, timer_));
    timer_.Restart(session.step());
    return OkStatus();
  }

 private:
  virtual Status Act(ManagedSession& session, const Timer& timer) = 0;

  Timer timer_;
};

class StepRate : public PeriodicHook {
 public:
  using PeriodicHook::PeriodicHook;

 private:
  Status Act(ManagedSession& session, const Timer& timer) override {
    const auto steps = static_cast<double>(session.step() - timer.last_step());
    if (steps == 0) return OkStatus();
    return session.summary_writer().Scalar("global_step/sec", steps / timer.elapsed().seconds(),
                                           session.step());
  }
};

class Checkpoints : public PeriodicHook {
 public:
  Checkpoints(std::string prefix, Every every, SaverOptions options)
      : PeriodicHook(every), prefix_(std::move(prefix)), options_(std::move(options)) {}

  Status Begin(const Scope& scope) override {
    saver_ = std::make_unique<Saver>(scope, options_);
    is_numbered_ = FindGlobalStep(scope).has_value();
    return OkStatus();
  }

  // Step 0 is waited for, so that a folder that cannot be written fails at once.
  Status AfterCreateSession(ManagedSession& session) override {
    RUNNEL_RETURN_IF_ERROR(PeriodicHook::AfterCreateSession(session));
    return session.step() == 0 ? SaveAndWait(session) : OkStatus();
  }

  Status End(ManagedSession& session) override {
    writing_.Wait();
    return session.status().ok() ? SaveAndWait(session) : OkStatus();
  }

 private:
  Status SaveAndWait(ManagedSession& session) const {
    RUNNEL_RETURN_IF_ERROR(session.PrepareToSave());
    return saver_->Save(session.raw(), prefix_, Number(session)).status();
  }

  // The earlier snapshot is let go before the next is taken, so there is never more than one.
  Status Act(ManagedSession& session, const Timer& /*timer*/) override {
    writing_.Wait();
    RUNNEL_RETURN_IF_ERROR(session.PrepareToSave());
    RUNNEL_ASSIGN_OR_RETURN(Snapshot snapshot, saver_->Capture(session.raw()));
    writing_.Start(session, [this, snapshot = std::move(snapshot), step = Number(session)] {
      return snapshot.Save(prefix_, step).status();
    });
    return OkStatus();
  }

  std::optional<int64_t> Number(const ManagedSession& session) const {
    return is_numbered_ ? std::optional(session.step()) : std::nullopt;
  }

  const std::string prefix_;
  const SaverOptions options_;
  std::unique_ptr<Saver> saver_;
  bool is_numbered_ = false;
  BackgroundWork writing_;
};

class Summaries : public Hook {
 public:
  Summaries(std::vector<Summary> summaries, int64_t every_steps)
      : summaries_(std::move(summaries)), timer_({.steps = every_steps}) {}

  Status AfterCreateSession(ManagedSession& session) override {
    timer_.Restart(session.step());
    return timer_.Check();
  }

  Status BeforeRun(ManagedSession& session, RunExtras& extras) override {
    const bool is_first = session.step() == 0 && timer_.every().steps > 0;
    if (!is_first && !timer_.IsDue(session.step() + 1)) return OkStatus();
    for (const Summary& summary : summaries_) extras.fetches.emplace_back(summary.value);
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> fetched) override {
    if (fetched.empty()) return OkStatus();
    timer_.Restart(session.step());
    writing_.Start(session, [this, writer = session.summary_writer(), step = session.step(),
                             values = std::vector(fetched.begin(), fetched.end())] {
      for (size_t i = 0; i < values.size(); ++i) {
        RUNNEL_RETURN_IF_ERROR(summaries_[i]
                                   .write(writer, values[i], step)
                                   .WithContext("summary '" + summaries_[i].tag + "'"));
      }
      return OkStatus();
    });
    return OkStatus();
  }

  Status End(ManagedSession& /*session*/) override {
    writing_.Wait();
    return OkStatus();
  }

 private:
  const std::vector<Summary> summaries_;
  Timer timer_;
  BackgroundWork writing_;
};

}  // namespace

std::shared_ptr<Hook> SummaryHook(const std::vector<Summary>& summaries, int64_t every_steps) {
  return std::make_shared<Summaries>(summaries, every_steps);
}

std::shared_ptr<Hook> StepRateHook(Every every) { return std::make_shared<StepRate>(every); }

std::shared_ptr<Hook> CheckpointHook(const std::string& prefix, Every every,
                                     const SaverOptions& options) {
  return std::make_shared<Checkpoints>(prefix, every, options);
}

}  // namespace runnel::training
