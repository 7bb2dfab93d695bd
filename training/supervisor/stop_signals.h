// Turns SIGTERM and SIGINT into a request to stop.

#pragma once

namespace runnel::training {

// While any lives, the first SIGTERM and the first SIGINT are noted instead of ending the process.
// A second of the same kind ends it. Thread-safe.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  bool received() const;

 private:
  int received_before_;
};

}  // namespace runnel::training
