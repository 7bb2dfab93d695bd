// Keeps the right versions of each model loaded, as their folders change.

#pragma once

#include <functional>
#include <memory>

#include "runnel/serving/core/catalog.h"

namespace runnel::serving::internal {

// How the models are found and read.
struct Loader {
  // Whether the path is itself a model, and not a folder of versions.
  std::function<bool(const std::string& path)> is_model;
  std::function<StatusOr<std::unique_ptr<const Servable>>(const std::string& path)> load;
};

// Thread-safe.
class Repository {
 public:
  // Its models are not ready until SetModels has loaded them.
  Repository(const ModelServerOptions& options, Loader loader, Metrics& metrics);
  ~Repository();

  // As ModelServer's.
  Status SetModels(const std::vector<ModelConfig>& models);
  // Looks at the folders once. A thread of its own does that at the options' interval.
  void Poll();
  // Waits for every request, and unloads all. No request may come afterwards.
  void Stop();

  std::shared_ptr<const Catalog> catalog() const;
  StatusOr<std::shared_ptr<const ModelStatus>> Find(const std::string& name) const;
  bool is_ready() const;

 private:
  class Watcher;
  const std::unique_ptr<Watcher> watcher_;
};

}  // namespace runnel::serving::internal
