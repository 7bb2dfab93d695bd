#include "runnel/serving/model_server.h"

#include <cstdio>
#include <thread>

#include <absl/strings/escaping.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/core/distributed/network.h"
#include "runnel/core/runtime/plugins/shared_object.h"
#include "runnel/serving/models/loaders.h"
#include "runnel/serving/protocols/router.h"
#include "runnel/serving/protocols/tf_grpc.h"

namespace runnel::serving {
namespace {

// In units of the largest body.
constexpr int64_t kMaxHeldBodies = 8;
constexpr int kThreadsOfNetworkThread = 4;

Status Check(const ModelServerOptions& options) {
  if (!options.http_port && !options.grpc_port) return InvalidArgument("there is no port to serve");
  if (options.api_key && options.api_key->empty()) return InvalidArgument("the API key is empty");
  if (options.tls_certificate.empty() != options.tls_key.empty())
    return InvalidArgument("TLS needs both a certificate and a key");
  if (options.max_batch < 1 || options.max_queue < 1 || options.max_connections < 1)
    return InvalidArgument("max_batch, max_queue and max_connections must be 1 or more");
  if (options.max_body_bytes < 1 || options.max_body_bytes > INT32_MAX)
    return InvalidArgument("max_body_bytes must be 1 or more, and under 2 GiB");
  if (!(options.idle_timeout.seconds() > 0 && options.poll_interval.seconds() > 0 &&
        options.drain_timeout.seconds() >= 0))
    return InvalidArgument("idle_timeout, poll_interval and drain_timeout must be positive");
  if (options.session.threads < 0) return InvalidArgument("threads must be 0 or more");
  return OkStatus();
}

StatusOr<std::string> ReadPem(const std::string& path) {
  return path.empty() ? std::string() : ReadFile(path, 1 << 24);
}

StatusOr<cluster::Address> AddressOf(const std::string& host, int port) {
  const bool needs_brackets = host.find(':') != std::string::npos;
  return cluster::Address::Parse(needs_brackets ? absl::StrCat("[", host, "]:", port)
                                                : absl::StrCat(host, ":", port));
}

ModelServerOptions WithLog(ModelServerOptions options) {
  if (options.log) return options;
  options.log = [](const std::string& line) {
    std::fprintf(stderr, "%s\n", absl::Utf8SafeCEscape(line).c_str());
  };
  return options;
}

}  // namespace

struct ModelServer::State {
  explicit State(const ModelServerOptions& given) : options(WithLog(given)) {}
  ~State() { Stop(); }

  Status ListenForHttp(int port, const std::string& certificate, const std::string& key) {
    RUNNEL_ASSIGN_OR_RETURN(const cluster::Address address, AddressOf(options.host, port));
    RUNNEL_ASSIGN_OR_RETURN(void* const listen,
                            BundledFunction("adapters/http/librunnel_http.so", "RunnelHttpListen"));
    const http_plugin::Settings settings = {
        .host = options.host,
        .port = port,
        .threads = 1 + (ThreadShare(options.session.threads).limit() - 1) / kThreadsOfNetworkThread,
        .certificate = certificate,
        .key = key,
        .max_body_bytes = options.max_body_bytes,
        .max_held_bytes = kMaxHeldBodies * options.max_body_bytes,
        .max_connections = options.max_connections,
        .idle_seconds = options.idle_timeout.seconds()};
    std::string error;
    http.reset(reinterpret_cast<decltype(&RunnelHttpListen)>(listen)(
        settings, router.emplace(service, address.is_loopback()), error));
    if (http != nullptr) return OkStatus();
    return Unavailable("cannot serve ", key.empty() ? "HTTP" : "HTTPS", " at ", address.ToString(),
                       ": ", error);
  }

  Status ListenForGrpc(int port, const std::string& certificate, const std::string& key) {
    RUNNEL_ASSIGN_OR_RETURN(const cluster::Address address, AddressOf(options.host, port));
    RUNNEL_ASSIGN_OR_RETURN(void* const listen,
                            BundledFunction("adapters/grpc/librunnel_grpc.so", "RunnelGrpcListen"));
    grpc.reset(reinterpret_cast<decltype(&RunnelGrpcListen)>(listen)(
        {.address = address.ToString(),
         .certificate = certificate,
         .key = key,
         .max_message_bytes = static_cast<int>(options.max_body_bytes),
         // gRPC's own buffers count too.
         .max_held_bytes = kMaxHeldBodies * options.max_body_bytes + (256 << 20),
         .max_connections = options.max_connections,
         .idle_seconds = options.idle_timeout.seconds(),
         .admits = [this](std::string_view given) { return service.Admits(given); },
         .handler = [this](grpc_plugin::UnaryCall call) { ServeGrpc(service, std::move(call)); }}));
    if (grpc != nullptr) return OkStatus();
    return Unavailable("cannot serve gRPC at ", address.ToString(), ": the port may be in use",
                       key.empty() ? "" : ", or the TLS files be wrong");
  }

  void Stop() {
    std::call_once(stopped, [this] {
      service.is_draining = true;
      const double seconds = options.drain_timeout.seconds();
      {
        const std::jthread beside([&] {
          if (grpc != nullptr) grpc->Drain(seconds);
        });
        if (http != nullptr) http->Drain(seconds);
      }
      repository.Stop();
    });
  }

  const ModelServerOptions options;
  internal::Metrics metrics;
  internal::Repository repository{
      options,
      {internal::IsOneModel,
       [this](const std::string& path) { return internal::LoadServable(path, options); }},
      metrics};
  internal::Service service = {options, repository, metrics};
  std::optional<internal::Router> router;
  std::unique_ptr<http_plugin::Listener> http;
  std::unique_ptr<grpc_plugin::UnaryListener> grpc;
  std::once_flag stopped;
};

StatusOr<ModelServer> ModelServer::Start(const ModelServerOptions& options) {
  return CatchExceptions([&]() -> StatusOr<ModelServer> {
    RUNNEL_RETURN_IF_ERROR(Check(options));
    RUNNEL_ASSIGN_OR_RETURN(const std::string certificate, ReadPem(options.tls_certificate));
    RUNNEL_ASSIGN_OR_RETURN(const std::string key, ReadPem(options.tls_key));
    // An empty one would turn TLS off.
    if (!options.tls_key.empty() && (certificate.empty() || key.empty()))
      return InvalidArgument(key.empty() ? options.tls_key : options.tls_certificate, " is empty");
    auto state = std::make_unique<State>(options);
    if (options.http_port)
      RUNNEL_RETURN_IF_ERROR(state->ListenForHttp(*options.http_port, certificate, key));
    if (options.grpc_port)
      RUNNEL_RETURN_IF_ERROR(state->ListenForGrpc(*options.grpc_port, certificate, key));
    RUNNEL_RETURN_IF_ERROR(state->repository.SetModels(options.models));
    return ModelServer(std::move(state));
  });
}

ModelServer::ModelServer(std::unique_ptr<State> state) : state_(std::move(state)) {}
ModelServer::ModelServer(ModelServer&&) noexcept = default;
ModelServer& ModelServer::operator=(ModelServer&&) noexcept = default;
ModelServer::~ModelServer() = default;

int ModelServer::http_port() const { return state_->http != nullptr ? state_->http->port() : 0; }
int ModelServer::grpc_port() const { return state_->grpc != nullptr ? state_->grpc->port() : 0; }

Status ModelServer::SetModels(const std::vector<ModelConfig>& models) const {
  return CatchExceptions([&] { return state_->repository.SetModels(models); });
}

void ModelServer::Stop() const { state_->Stop(); }

}  // namespace runnel::serving
