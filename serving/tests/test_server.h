// A server on free ports, in the test's own process or in another.

#pragma once

#include <boost/json/parse.hpp>
#include <mutex>
#include <thread>

#include <gmock/gmock.h>

#include "runnel/serving/model_server.h"
#include "runnel/serving/tests/client.h"
#include "runnel/serving/tests/models.h"
#include "runnel/testing/files.h"
#include "runnel/testing/process.h"
#include "runnel/testing/status.h"

namespace runnel::test {

class TestServer {
 public:
  // With no model, it serves the sampler as "m".
  explicit TestServer(serving::ModelServerOptions options = {}) : server_(Start(options)) {}

  const serving::ModelServer* operator->() const { return &server_; }

  // On a connection of its own.
  HttpAnswer Ask(const std::string& path, const std::string& body = "",
                 const std::string& headers = "") const {
    return HttpClient(server_.http_port()).Ask(path, body, headers);
  }

  // Waits until /metrics has that line.
  bool Reports(const std::string& line) const {
    return Eventually([&] { return Ask("/metrics").Is(200, line + "\n"); });
  }

  // Waits until it has logged the text.
  bool Logs(const std::string& text) {
    return Eventually([&] {
      const std::lock_guard lock(mutex_);
      return log_.find(text) != std::string::npos;
    });
  }

 private:
  serving::ModelServer Start(serving::ModelServerOptions& options) {
    if (options.models.empty()) options.models = {{"m", Sampler()}};
    options.http_port = 0;
    // So one worker runs the batches, on any machine.
    options.session.threads = 2;
    options.log = [this](const std::string& line) {
      const std::lock_guard lock(mutex_);
      log_ += line + "\n";
    };
    StatusOr<serving::ModelServer> server = serving::ModelServer::Start(options);
    if (!server.ok()) throw std::runtime_error(server.status().ToString());
    return std::move(*server);
  }

  std::mutex mutex_;
  std::string log_;
  const serving::ModelServer server_;
};

inline constexpr const char* kPredict = "/v1/models/m:predict";
// A request that the sampler's worker is busy with until its client leaves.
inline constexpr const char* kEndless = R"({"signature_name":"count","inputs":1e15})";

// Waits until `runnel serve` listens.
inline int HttpPortOf(const Process& process) {
  constexpr std::string_view kStart = "serving at http://127.0.0.1:";
  EXPECT_TRUE(process.Prints(std::string(kStart)));
  const std::string output = process.output();
  return std::stoi(output.substr(output.find(kStart) + kStart.size()));
}

}  // namespace runnel::test
