// Queues a model's requests, and runs together those that wait. Nothing waits for a batch to fill.

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "runnel/serving/core/metrics.h"
#include "runnel/serving/core/options.h"
#include "runnel/serving/core/servable.h"

namespace runnel::serving::internal {

struct Prediction {
  explicit Prediction(const SignatureSpec& spec) : signature(&spec), inputs(spec.inputs.size()) {}

  // Fails if it has been given, or does not suit its spec.
  Status SetInput(int place, Tensor value);
  Status AddOutput(std::string_view name);
  // Unless some have been added.
  void AddAllOutputs();

  const SignatureSpec* signature;
  std::vector<Tensor> inputs;
  // Places among the signature's.
  std::vector<int> outputs;
  std::stop_token cancellation;
  // Called once, on any thread. It must not throw.
  std::function<void(StatusOr<std::vector<Tensor>>)> done;
};

// What a request gets when its model's queue is full.
Status Overloaded();

// Thread-safe.
class Batcher {
 public:
  Batcher(const Servable& servable, const ModelServerOptions& options, ModelMetrics& metrics);
  // Ends all that are queued first.
  ~Batcher();

  // On failure, `done` is not called. Otherwise Wake must follow.
  Status Submit(Prediction prediction);
  void Wake();

 private:
  struct Job {
    Prediction prediction;
    Clock::time_point entry;
    int64_t bytes;
    // 0 unless it may be joined with others.
    int64_t rows;
  };

  void Work();
  // These two need the lock.
  void Leave(Job& job, std::vector<Job>& taken);
  std::vector<Job> TakeBatch();
  void RunAlone(const Prediction& prediction) const;
  StatusOr<std::vector<Tensor>> RunJoined(std::span<const Job> jobs, int64_t rows) const;
  void Run(std::vector<Job> jobs) const;

  const Servable& servable_;
  const ModelServerOptions& options_;
  ModelMetrics& metrics_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Job> queue_;
  int64_t queued_bytes_ = 0;
  bool is_stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace runnel::serving::internal
