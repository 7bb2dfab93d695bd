#include "runnel/serving/core/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <atomic>
#include <map>
#include <mutex>

namespace runnel::serving::internal {
namespace {

using prometheus::Counter;
using prometheus::Gauge;
using prometheus::Histogram;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <typename Builder>
auto& FamilyOf(Builder builder, prometheus::Registry& registry, const char* name,
               const char* help) {
  return builder.Name(name).Help(help).Register(registry);
}

class Series final : public ModelMetrics {
 public:
  Series(prometheus::Registry& registry, const std::string& model)
      : registry_(registry), labels_{{"model", model}} {
    // A rate needs the series before its first error.
    for (const StatusCode code : {StatusCode::kInvalidArgument, StatusCode::kUnavailable})
      ErrorsOf(code);
  }

  void CountRequest(Clock::time_point start, StatusCode code) override {
    requests_.Increment();
    duration_.Observe(SecondsSince(start));
    if (code == StatusCode::kOk) return;
    ErrorsOf(code).Increment();
    ++all_errors_;
  }
  void CountEntry() override { waiting_.Increment(); }
  void CountExit(Clock::time_point entry) override {
    waiting_.Decrement();
    queue_.Observe(SecondsSince(entry));
  }
  void CountBatch(int64_t rows) override { batch_.Observe(static_cast<double>(rows)); }
  void CountTokens(int64_t tokens) override { tokens_.Increment(static_cast<double>(tokens)); }
  void SetVersion(int64_t version) override { version_.Set(static_cast<double>(version)); }

  Totals totals() const override {
    const auto queue = queue_.Collect().histogram;
    const auto batch = batch_.Collect().histogram;
    return {.requests = requests_.Value(),
            .errors = static_cast<double>(all_errors_),
            .seconds = duration_.Collect().histogram.sample_sum,
            .queue_seconds = queue.sample_sum,
            .queued = static_cast<double>(queue.sample_count),
            .batches = static_cast<double>(batch.sample_count),
            .batched_rows = batch.sample_sum,
            .tokens = tokens_.Value(),
            .waiting = waiting_.Value()};
  }

 private:
  Counter& NewCounter(const char* name, const char* help) {
    return FamilyOf(prometheus::BuildCounter(), registry_, name, help).Add(labels_);
  }
  Gauge& NewGauge(const char* name, const char* help) {
    return FamilyOf(prometheus::BuildGauge(), registry_, name, help).Add(labels_);
  }
  Histogram& NewHistogram(const char* name, const char* help,
                          const Histogram::BucketBoundaries& bounds) {
    return FamilyOf(prometheus::BuildHistogram(), registry_, name, help).Add(labels_, bounds);
  }
  Histogram& NewDurations(const char* name, const char* help) {
    return NewHistogram(name, help,
                        {1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5,
                         1, 2.5, 5, 10, 30, 60, 300});
  }
  Counter& ErrorsOf(StatusCode code) {
    return errors_.Add({*labels_.begin(), {"code", std::string(StatusCodeName(code))}});
  }

  prometheus::Registry& registry_;
  const prometheus::Labels labels_;
  Counter& requests_ = NewCounter("runnel_requests_total", "Requests that have ended.");
  prometheus::Family<Counter>& errors_ =
      FamilyOf(prometheus::BuildCounter(), registry_, "runnel_request_errors_total",
               "Requests that failed, by status code.");
  std::atomic<int64_t> all_errors_ = 0;
  Histogram& duration_ = NewDurations("runnel_request_duration_seconds",
                                      "From the end of a request to the end of its answer.");
  Histogram& queue_ =
      NewDurations("runnel_queue_duration_seconds", "How long a request waited for the model.");
  Gauge& waiting_ = NewGauge("runnel_queue_length", "Requests that wait for the model.");
  Histogram& batch_ = NewHistogram("runnel_batch_size", "Rows or texts in a run of the model.",
                                   {1, 2, 4, 8, 16, 32, 64, 128, 256, 1024});
  Counter& tokens_ = NewCounter("runnel_generated_tokens_total", "Tokens that were generated.");
  Gauge& version_ = NewGauge("runnel_model_version", "The highest version that is served, or -1.");
};

}  // namespace

struct Metrics::State {
  prometheus::Registry registry;
  std::mutex mutex;
  std::map<std::string, Series> models;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

ModelMetrics& Metrics::Of(const std::string& model) {
  const std::lock_guard lock(state_->mutex);
  return state_->models.try_emplace(model, state_->registry, model).first->second;
}

std::string Metrics::Text() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace runnel::serving::internal
