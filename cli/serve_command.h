// What `runnel serve` is given.

#pragma once

#include <optional>
#include <string>

#include "runnel/core/base/status.h"
#include "runnel/serving/core/options.h"

namespace runnel::cli {

struct Command;

struct ServeCommand {
  serving::ModelServerOptions options;
  // TensorFlow Serving's ways to name the models.
  std::string model_name = "default";
  std::string model_base_path;
  std::string config_file;
  // 0 reads it once.
  double config_poll_seconds = 0;
  // As the flags gave them.
  std::optional<int> http_port;
  std::optional<int> grpc_port;
  std::optional<int> rest_api_port;
  bool batches = true;
};

Status ServeModels(const Command& command);

}  // namespace runnel::cli
