#include "runnel/training/supervisor/coordinator.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "runnel/core/base/errors.h"

namespace runnel::training {

struct Coordinator::State {
  std::atomic<bool> should_stop = false;
  // Held while joining, so that no caller of Join returns early.
  std::mutex joining;
  // Guards the rest.
  std::mutex mutex;
  std::condition_variable stopped;
  Status first_error;
  std::vector<std::thread> threads;
};

Coordinator::Coordinator() : state_(std::make_unique<State>()) {}

Coordinator::~Coordinator() {
  RequestStop();
  Join().IgnoreError();
}

void Coordinator::Start(std::function<Status()> body) {
  try {
    const std::lock_guard lock(state_->mutex);
    state_->threads.emplace_back([this, body = std::move(body)] {
      if (const Status status = CatchExceptions(body); !status.ok()) RequestStop(status);
    });
  } catch (const std::system_error& error) {
    RequestStop(ResourceExhausted("cannot start a thread: ", error.what()));
  }
}

void Coordinator::Repeat(Duration interval, std::function<Status()> body) {
  Start([this, interval, body = std::move(body)] {
    while (!WaitForStop(interval)) RUNNEL_RETURN_IF_ERROR(body());
    return OkStatus();
  });
}

void Coordinator::RequestStop(const Status& error) {
  const std::lock_guard lock(state_->mutex);
  if (state_->first_error.ok()) state_->first_error = error;
  state_->should_stop = true;
  state_->stopped.notify_all();
}

bool Coordinator::ShouldStop() const { return state_->should_stop; }

bool Coordinator::WaitForStop(Duration max_wait) const {
  // A century, which the clock can still count in nanoseconds.
  constexpr double kLongestSeconds = 3e9;
  const double seconds = max_wait.seconds() > 0 ? std::min(max_wait.seconds(), kLongestSeconds) : 0;
  std::unique_lock lock(state_->mutex);
  return state_->stopped.wait_for(lock, std::chrono::duration<double>(seconds),
                                  [&] { return ShouldStop(); });
}

Status Coordinator::status() const {
  const std::lock_guard lock(state_->mutex);
  return state_->first_error;
}

Status Coordinator::Join() {
  const std::lock_guard joining(state_->joining);
  // A thread may start others.
  while (true) {
    std::unique_lock lock(state_->mutex);
    std::vector<std::thread> threads = std::exchange(state_->threads, {});
    if (threads.empty()) return state_->first_error;
    lock.unlock();
    for (std::thread& thread : threads) thread.join();
  }
}

}  // namespace runnel::training
