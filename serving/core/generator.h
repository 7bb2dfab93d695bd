// Runs a language model's texts together. Each joins and leaves the batch between any two tokens.

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "runnel/serving/core/metrics.h"
#include "runnel/serving/core/options.h"
#include "runnel/text/generation/generation.h"

namespace runnel::serving::internal {

// The callbacks of all completions run on one thread, and must not throw.
struct Completion {
  // It has been started.
  text::Generation generation;
  std::stop_token cancellation;
  // Returns whether to go on.
  std::function<bool(const std::string& piece)> on_text = {};
  // Called once, last.
  std::function<void(const Status&, const text::Generation&)> on_end = {};
};

// Thread-safe.
class Generator {
 public:
  Generator(const ModelServerOptions& options, ModelMetrics& metrics)
      : options_(options), metrics_(metrics) {}
  // Ends all that are queued first.
  ~Generator();

  // Takes all of them, or fails and calls none.
  Status Submit(std::vector<Completion> completions);

 private:
  struct Job {
    Completion completion;
    Clock::time_point entry;
  };

  void Work();
  // False once it has stopped.
  bool Admit();
  void FindCache(text::Generation& generation);
  void Step();

  const ModelServerOptions& options_;
  ModelMetrics& metrics_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Job> queue_;
  bool is_stopping_ = false;

  // Only the worker uses these two.
  std::vector<Completion> running_;
  // Those that ended last, oldest first. A chat's next turn begins with the tokens in their caches.
  std::deque<text::Generation> ended_;
  std::jthread worker_{[this] { Work(); }};
};

}  // namespace runnel::serving::internal
