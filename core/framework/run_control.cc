#include "runnel/core/framework/run_control.h"

#include <chrono>
#include <cmath>

namespace runnel {
namespace {

int64_t Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

void RunControl::set_timeout(int64_t nanoseconds) {
  if (__builtin_add_overflow(Now(), nanoseconds, &deadline_)) deadline_ = kNever;
}

double RunControl::seconds_left() const {
  return deadline_ == kNever ? INFINITY : static_cast<double>(deadline_ - Now()) * 1e-9;
}

Status RunControl::CheckSlowly() const {
  if (cancellation_.stop_requested()) return {StatusCode::kCancelled, "the run was cancelled"};
  if (Now() >= deadline_) return {StatusCode::kDeadlineExceeded, "the run passed its deadline"};
  return OkStatus();
}

}  // namespace runnel
