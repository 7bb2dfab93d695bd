#include "runnel/training/supervisor/waiting.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "runnel/core/distributed/network.h"

namespace runnel::training {

Duration Poller::remaining() const {
  const Duration elapsed = std::chrono::steady_clock::now() - start_;
  return Duration::Seconds(max_wait_.seconds() - elapsed.seconds());
}

bool Poller::Again() const {
  constexpr Duration kLongestPause = std::chrono::hours(24);
  const Duration left = remaining();
  if (!(left.seconds() > 0)) return false;
  const Duration pause = std::min({kLongestPause, left, interval_});
  std::this_thread::sleep_for(std::chrono::duration<double>(pause.seconds()));
  return true;
}

void WaitLog::Tell(const std::string& line) {
  if (std::exchange(last_, line) == line) return;
  if (print_) {
    print_(line);
  } else {
    std::fprintf(stderr, "%s\n", line.c_str());
  }
}

StatusOr<Session> RetryWhileUnavailable(const std::string& master, const RetryPolicy& policy,
                                        const Poller& poller,
                                        const std::function<StatusOr<Session>(bool&)>& connect) {
  WaitLog log(policy.log);
  std::optional<Poller> outage;
  while (true) {
    bool has_reached = false;
    StatusOr<Session> session = connect(has_reached);
    const StatusCode code = session.status().code();
    if (!master.starts_with(cluster::kGrpcScheme) ||
        (code != StatusCode::kUnavailable && code != StatusCode::kAborted))
      return session;
    if (has_reached || !outage) outage.emplace(policy.recovery_wait, policy.max_outage);
    log.Tell("waiting for a server: " + std::string(session.status().message()));
    if (!(outage->remaining().seconds() > 0) || !poller.Again()) return session;
  }
}

}  // namespace runnel::training
