// What a model server serves, and how.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc/session/session_options.h"
#include "runnel/core/base/duration.h"

namespace runnel::text {
enum class WeightFormat;
}

namespace runnel::serving {

struct ModelConfig {
  // What requests call it.
  std::string name = {};
  // A model, which is then version 1, or a folder of numbered folders that each hold one.
  std::string path = {};
  // How many of the highest versions to serve, unless `versions` lists them.
  int64_t latest = 1;
  std::vector<int64_t> versions = {};
  // Further names for versions, such as "stable". Those versions are served too.
  std::map<std::string, int64_t> labels = {};
};

struct ModelServerOptions {
  std::vector<ModelConfig> models = {};

  std::string host = "127.0.0.1";
  // 0 takes a free port. A protocol with none is not served.
  std::optional<int> http_port = 8501;
  std::optional<int> grpc_port = {};
  // Requests must then have "Authorization: Bearer KEY", except for the health routes and the page.
  std::optional<std::string> api_key = {};
  // PEM files, for TLS on both ports.
  std::string tls_certificate = {};
  std::string tls_key = {};

  // The most rows that waiting requests are joined into, and the most texts generated at once.
  int max_batch = 32;
  // For each version of each model.
  int max_queue = 256;
  int64_t max_body_bytes = 64 << 20;
  // For each port.
  int max_connections = 4096;
  Duration idle_timeout = Duration::Seconds(30);
  // How long Stop waits for the requests under way.
  Duration drain_timeout = Duration::Seconds(25);
  // Between looks at the models' folders.
  Duration poll_interval = Duration::Seconds(1);

  // Of language models.
  text::WeightFormat weights = {};
  SessionOptions session = {};
  // It is told of each version that is loaded, refused or unloaded, a line at a time, on any
  // thread. By default the lines go to standard error.
  std::function<void(const std::string&)> log = {};
};

}  // namespace runnel::serving
