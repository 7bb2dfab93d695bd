// What the protocols share: the server's parts, and a request to a model while it is under way.

#pragma once

#include <atomic>
#include <memory>

#include "runnel/serving/core/repository.h"

namespace runnel::serving::internal {

struct Service {
  // Whether a request with this Authorization may go on.
  bool Admits(std::string_view authorization) const;

  const ModelServerOptions& options;
  Repository& repository;
  Metrics& metrics;
  std::atomic<bool> is_draining = false;
};

// A name that came with the request may make a message long, and gRPC limits those.
std::string MessageOf(const Status& error);

// It keeps its version loaded, and is counted in the metrics. For one thread at a time.
class Call {
 public:
  Call(Service& owner, std::stop_token cancellation)
      : service(owner), cancellation_(std::move(cancellation)) {}
  virtual ~Call() = default;

  // Finds the version that is to answer.
  Status Bind(const ModelRef& ref);
  const Version& version() const { return *version_; }
  const std::stop_token& cancellation() const { return cancellation_; }

  // Ends the call with an error, in its protocol's form.
  virtual void Fail(const Status& error) = 0;
  // Calls it once this thread has queued the other requests that have come.
  virtual void Defer(const std::function<void()>& work) { work(); }

  Service& service;

 protected:
  // Once, before the end of the answer goes out. Only errors count among calls that were not bound.
  void Count(StatusCode code) const;

 private:
  const std::stop_token cancellation_;
  const Clock::time_point start_ = Clock::now();
  ModelMetrics* metrics_ = nullptr;
  std::shared_ptr<const Version> version_;
};

// Queues it, or fails. Later, `answer` gets the outputs and must end the call or return an error.
Status Predict(const std::shared_ptr<Call>& call, Prediction prediction,
               std::function<Status(std::vector<Tensor>&)> answer);

}  // namespace runnel::serving::internal
