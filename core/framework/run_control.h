// What one run carries through all its steps and nested plans.

#pragma once

#include <cstdint>
#include <stop_token>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel {

class Rendezvous;
namespace internal {
struct KernelCall;
}

class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // The steps of a loop or a branch come between the two calls for it.
  virtual void StepBegins() = 0;
  virtual void StepRan(const internal::KernelCall& call, std::string_view kernel_provider) = 0;
};

class RunControl {
 public:
  // The deadline is this long from now.
  void set_timeout(int64_t nanoseconds);
  void set_cancellation(std::stop_token token) { cancellation_ = std::move(token); }
  void set_observer(StepObserver* observer) { observer_ = observer; }

  StepObserver* observer() const { return observer_; }
  const std::stop_token& cancellation() const { return cancellation_; }
  // Infinite without a deadline.
  double seconds_left() const;
  void set_rendezvous(const Rendezvous* rendezvous) { rendezvous_ = rendezvous; }
  const Rendezvous* rendezvous() const { return rendezvous_; }

  // CANCELLED, DEADLINE_EXCEEDED or OK.
  Status Check() const {
    const bool may_stop = deadline_ != kNever || cancellation_.stop_requested();
    return may_stop ? CheckSlowly() : OkStatus();
  }

 private:
  static constexpr int64_t kNever = INT64_MAX;

  Status CheckSlowly() const;

  // Nanoseconds of the steady clock. <chrono> would add a second to every file's compilation.
  int64_t deadline_ = kNever;
  std::stop_token cancellation_;
  StepObserver* observer_ = nullptr;
  const Rendezvous* rendezvous_ = nullptr;
};

}  // namespace runnel
