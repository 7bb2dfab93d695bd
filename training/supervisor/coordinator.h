// Starts, stops and joins a job's threads.

#pragma once

#include <functional>
#include <memory>

#include "runnel/core/base/duration.h"
#include "runnel/core/base/status.h"

namespace runnel::training {

// Threads that stop together: when one fails, all are asked to stop, and Join gives the first
// error. What a thread throws counts as its error. Thread-safe.
class Coordinator {
 public:
  Coordinator();
  // Asks the threads to stop, and waits for them.
  ~Coordinator();
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Runs `body` on a new thread. It should return soon after ShouldStop is true.
  void Start(std::function<Status()> body);
  // Runs `body` on a new thread after each `interval`, until the stop.
  void Repeat(Duration interval, std::function<Status()> body);

  void RequestStop(const Status& error = OkStatus());
  bool ShouldStop() const;
  // Returns ShouldStop, as soon as it is true or the time is up.
  bool WaitForStop(Duration max_wait = kForever) const;

  // The first error so far.
  Status status() const;

  // Waits until every thread has returned, and gives the first error. Not for those threads to
  // call.
  Status Join();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace runnel::training
