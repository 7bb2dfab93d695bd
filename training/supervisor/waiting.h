// Waiting for a model or a server that is not ready.

#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "runnel/cc/session/session.h"

namespace runnel::training {

class Poller {
 public:
  Poller(Duration interval, Duration max_wait) : interval_(interval), max_wait_(max_wait) {}

  Duration remaining() const;
  // Pauses and returns true, unless the time is up. The last pause ends at the deadline.
  bool Again() const;

 private:
  const Duration interval_;
  const Duration max_wait_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Tells what a session waits for, whenever that changes.
class WaitLog {
 public:
  // If it is empty, lines go to standard error.
  using Print = std::function<void(const std::string&)>;

  explicit WaitLog(Print print) : print_(std::move(print)) {}
  void Tell(const std::string& line);

 private:
  const Print print_;
  std::string last_;
};

// As in SessionManagerOptions.
struct RetryPolicy {
  Duration recovery_wait;
  Duration max_outage;
  WaitLog::Print log;
};

// Calls `connect` again while it fails for want of a server, but not once the `poller` is done, or
// one outage has lasted for `max_outage`. `connect` sets its argument when all servers answer.
StatusOr<Session> RetryWhileUnavailable(
    const std::string& master, const RetryPolicy& policy, const Poller& poller,
    const std::function<StatusOr<Session>(bool& has_reached)>& connect);

}  // namespace runnel::training
