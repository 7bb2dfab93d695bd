// Serves models over TensorFlow Serving's, the Open Inference and OpenAI's protocols.
//
//   RUNNEL_ASSIGN_OR_RETURN(serving::ModelServer server,
//                           serving::ModelServer::Start({.models = {{"digits",
//                           "models/digits"}}}));

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/serving/core/options.h"

namespace runnel::serving {

// It serves on threads of its own, and handles no signal. Thread-safe.
class ModelServer {
 public:
  // Opens the ports, and then loads the models. It fails if one cannot be loaded, unless its path
  // is a folder of versions: those are tried again, and the server is not ready meanwhile.
  static StatusOr<ModelServer> Start(const ModelServerOptions& options);

  ModelServer(ModelServer&&) noexcept;
  ModelServer& operator=(ModelServer&&) noexcept;
  // It stops.
  ~ModelServer();

  // 0 if that protocol is not served.
  int http_port() const;
  int grpc_port() const;

  // Serves these models from now on, with no failed request for those that stay. A model that
  // cannot be loaded is an error as for Start, and keeps the versions that it had.
  Status SetModels(const std::vector<ModelConfig>& models) const;

  // Takes no new connection, answers the requests under way, and unloads the models.
  void Stop() const;

 private:
  struct State;
  explicit ModelServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// The models in a text file of the kind that TensorFlow Serving's --model_config_file names.
StatusOr<std::vector<ModelConfig>> ReadModelConfigFile(const std::string& path);

}  // namespace runnel::serving
