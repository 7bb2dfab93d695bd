#include "runnel/training/supervisor/stop_signals.h"

#include <atomic>
#include <csignal>
#include <mutex>

namespace runnel::training {
namespace {

std::atomic<int> signals_received = 0;

// Guards the rest.
std::mutex mutex;
int listeners = 0;
struct sigaction earlier_terminate;
struct sigaction earlier_interrupt;

}  // namespace

StopSignals::StopSignals() : received_before_(signals_received) {
  const std::lock_guard lock(mutex);
  if (listeners++ > 0) return;
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { ++signals_received; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  sigaction(SIGTERM, &action, &earlier_terminate);
  sigaction(SIGINT, &action, &earlier_interrupt);
}

StopSignals::~StopSignals() {
  const std::lock_guard lock(mutex);
  if (--listeners > 0) return;
  sigaction(SIGTERM, &earlier_terminate, nullptr);
  sigaction(SIGINT, &earlier_interrupt, nullptr);
}

bool StopSignals::received() const { return signals_received != received_before_; }

}  // namespace runnel::training
