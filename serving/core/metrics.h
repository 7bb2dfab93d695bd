// What a server counts, for Prometheus and for its page. All of it is thread-safe.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "runnel/core/base/status.h"

namespace runnel::serving::internal {

using Clock = std::chrono::steady_clock;

// Sums since the server started.
struct Totals {
  double requests = 0;
  double errors = 0;
  double seconds = 0;
  double queue_seconds = 0;
  double queued = 0;
  double batches = 0;
  double batched_rows = 0;
  double tokens = 0;
  double waiting = 0;
};

class ModelMetrics {
 public:
  virtual ~ModelMetrics() = default;

  virtual void CountRequest(Clock::time_point start, StatusCode code) = 0;
  virtual void CountEntry() = 0;
  virtual void CountExit(Clock::time_point entry) = 0;
  virtual void CountBatch(int64_t rows) = 0;
  virtual void CountTokens(int64_t tokens) = 0;
  virtual void SetVersion(int64_t version) = 0;
  virtual Totals totals() const = 0;
};

class Metrics {
 public:
  Metrics();
  ~Metrics();

  // It lasts as long as this does. The name is empty for requests that came to no model.
  ModelMetrics& Of(const std::string& model);
  // In Prometheus's text format.
  std::string Text() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace runnel::serving::internal
