#include "cli/flags.h"

namespace runnel::cli {
namespace {

constexpr int kLastPort = 65535;

CLI::Option* AddPort(CLI::App& app, const char* name, std::optional<int>& port, const char* help) {
  return app.add_option(name, port, help)
      ->type_name("P")
      ->check(CLI::Range(0, kLastPort).description(""));
}

void AddCount(CLI::App& app, const char* name, int& count, const char* help) {
  app.add_option(name, count, help)
      ->type_name("N")
      ->capture_default_str()
      ->check(CLI::Range(1, 1 << 20).description(""));
}

CLI::Option* AddSeconds(CLI::App& app, const char* name, Duration& duration, const char* help) {
  const auto set = [&duration](double seconds) { duration = Duration::Seconds(seconds); };
  return app.add_option_function<double>(name, set, help)
      ->type_name("S")
      ->default_str(std::to_string(static_cast<int>(duration.seconds())))
      ->check(CLI::Range(0.01, 1e6).description(""));
}

void AddTensorFlowFlags(CLI::App& app, ServeCommand& given) {
  CLI::App& group = *app.add_option_group("As in TensorFlow Serving");
  CLI::Option* path =
      group.add_option("--model_base_path", given.model_base_path, "A folder of versions")
          ->type_name("DIR");
  group.add_option("--model_name", given.model_name, "Its name")->type_name("NAME")->needs(path);
  group.add_option("--model_config_file", given.config_file, "Lists the models, in place of those")
      ->type_name("FILE");
  group
      .add_option("--model_config_file_poll_wait_seconds", given.config_poll_seconds,
                  "Reads it again this often")
      ->type_name("S")
      ->check(CLI::Range(0.0, 1e6).description(""));
  group
      .add_option_function<double>(
          "--file_system_poll_wait_seconds",
          [&given](double seconds) {
            given.options.poll_interval = seconds > 0 ? Duration::Seconds(seconds) : kForever;
          },
          "Looks for new versions this often; 1 by default, and 0 never does")
      ->type_name("S");
  AddPort(group, "--rest_api_port", given.rest_api_port, "As --http-port, but 0 serves no HTTP");
  group.add_flag("--enable_batching", given.batches, "It is on, unless this is set to false");
}

}  // namespace

void AddServeCommand(CLI::App& app, Command& command) {
  CLI::App& serve = AddAction(app, command, "serve", ServeModels,
                              "Serves models over HTTP and gRPC, until it is stopped");
  ServeCommand& given = command.serve;
  serving::ModelServerOptions& options = given.options;
  const auto add_models = [&options](const std::vector<std::string>& models) {
    for (const std::string& model : models) {
      const size_t equals = model.find('=');
      if (equals == std::string::npos || equals == 0 || equals + 1 == model.size())
        throw CLI::ValidationError("--model", "'" + model + "' is not NAME=PATH");
      options.models.push_back({model.substr(0, equals), model.substr(equals + 1)});
    }
  };
  serve
      .add_option_function<std::vector<std::string>>(
          "--model", add_models, "A model of any kind, or a folder of its numbered versions")
      ->type_name("NAME=PATH");
  serve.add_option("--host", options.host, "Where to listen; 0.0.0.0 lets other machines in")
      ->type_name("HOST")
      ->capture_default_str();
  AddPort(serve, "--http-port", given.http_port, "8501 by default; 0 takes a free one");
  AddPort(serve, "--grpc-port,--port", given.grpc_port, "Serves gRPC too; 0 takes a free one");
  serve
      .add_option_function<std::string>(
          "--api-key", [&options](const std::string& key) { options.api_key = key; },
          "Requires this key; RUNNEL_API_KEY keeps it out of the list of processes")
      ->type_name("KEY");
  CLI::Option* certificate =
      serve.add_option("--tls-certificate", options.tls_certificate, "Serves only over TLS")
          ->type_name("FILE.pem");
  certificate->needs(
      serve.add_option("--tls-key", options.tls_key, "The certificate's private key")
          ->type_name("FILE.pem")
          ->needs(certificate));
  AddThreads(serve, options.session.threads);
  AddWeightFormat(serve, options.weights);
  AddRepeated(serve, "--allow-read", options.session.readable_folders, "DIR",
              "Lets the models read files in DIR");
  AddCount(serve, "--max-batch", options.max_batch, "The most rows or texts that run together");
  AddCount(serve, "--max-queue", options.max_queue, "The most requests that wait for a model");
  AddCount(serve, "--max-connections", options.max_connections, "For each port");
  serve
      .add_option("--max-body-bytes", options.max_body_bytes,
                  "Refuses a larger request; 64MiB by default")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
  AddSeconds(serve, "--idle-timeout", options.idle_timeout,
             "Drops a client that is silent so long");
  AddSeconds(serve, "--drain-timeout", options.drain_timeout,
             "How long the requests under way may take after SIGTERM");
  AddTensorFlowFlags(serve, given);
  serve.parse_complete_callback([&given] {
    if (given.options.models.empty() && given.model_base_path.empty() && given.config_file.empty())
      throw CLI::RequiredError("--model");
  });
}

}  // namespace runnel::cli
