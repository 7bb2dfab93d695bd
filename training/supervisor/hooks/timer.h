// The schedule of a periodic hook, in steps or in time.

#pragma once

#include <chrono>

#include "runnel/core/base/errors.h"
#include "runnel/training/supervisor/hooks/hooks.h"

namespace runnel::training {

// Tells when something that happens so often is due.
class Timer {
 public:
  explicit Timer(Every every) : every_(every) {}

  Status Check() const {
    if (every_.steps >= 0 && every_.time.seconds() >= 0) return OkStatus();
    return InvalidArgument("nothing can happen every ", every_.steps, " steps or ",
                           every_.time.seconds(), " s");
  }

  void Restart(int64_t step) {
    step_ = step;
    time_ = std::chrono::steady_clock::now();
  }

  bool IsDue(int64_t step) const {
    return (every_.steps > 0 && step / every_.steps > step_ / every_.steps) ||
           elapsed() >= every_.time;
  }

  const Every& every() const { return every_; }
  int64_t last_step() const { return step_; }
  Duration elapsed() const { return std::chrono::steady_clock::now() - time_; }

 private:
  Every every_;
  int64_t step_ = 0;
  std::chrono::steady_clock::time_point time_;
};

}  // namespace runnel::training
