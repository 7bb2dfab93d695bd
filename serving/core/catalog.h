// The models of a server and their versions, as requests find them.

#pragma once

#include <map>
#include <memory>
#include <optional>

#include "runnel/serving/core/batcher.h"

namespace runnel::serving::internal {

class Generator;

// One loaded version, with its queue. A request keeps it loaded until its answer.
struct Version {
  Version(std::string model_name, int64_t version_number, std::unique_ptr<const Servable> loaded,
          const ModelServerOptions& options, ModelMetrics& model_metrics);
  ~Version();

  const std::string model;
  const int64_t number;
  // In seconds since 1970.
  const int64_t load_time;
  const std::unique_ptr<const Servable> servable;
  // The second for a language model, and the first for any other.
  std::unique_ptr<Batcher> batcher;
  std::unique_ptr<Generator> generator;
};

struct VersionStatus {
  // With TensorFlow Serving's numbers.
  enum State { kLoading = 20, kAvailable = 30, kEnd = 50 };

  std::string_view state_name() const {
    return state == kLoading ? "LOADING" : state == kAvailable ? "AVAILABLE" : "END";
  }

  friend bool operator==(const VersionStatus& a, const VersionStatus& b) {
    return a.state == b.state && a.version == b.version && a.error.message() == b.error.message();
  }

  State state = kLoading;
  // Why it could not be loaded, or loaded again.
  Status error = {};
  // Only while it is available.
  std::shared_ptr<const Version> version = nullptr;
};

// Which version a request wants. With neither a number nor a label, the highest.
struct ModelRef {
  std::string name;
  std::optional<int64_t> number = {};
  std::string label = {};
};

struct ModelStatus {
  // The number that it names, if any.
  StatusOr<std::optional<int64_t>> Resolve(const ModelRef& ref) const;
  StatusOr<std::shared_ptr<const Version>> Find(const ModelRef& ref) const;
  // Those that a request for the status asks about, highest first.
  StatusOr<std::vector<std::pair<int64_t, VersionStatus>>> List(const ModelRef& ref) const;
  // Null if none is available.
  std::shared_ptr<const Version> latest() const;

  ModelConfig config;
  ModelMetrics* metrics = nullptr;
  std::map<int64_t, VersionStatus, std::greater<>> versions = {};
};

// It never changes.
using Catalog = std::map<std::string, ModelStatus>;

}  // namespace runnel::serving::internal
