#include <grpcpp/alarm.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include "runnel/adapters/grpc/unary.h"

namespace runnel::grpc_plugin {
namespace {

constexpr int kMaxCallsOfConnection = 1024;

// gRPC takes an int of milliseconds, which is 24 days.
std::chrono::milliseconds Milliseconds(double seconds) {
  return std::chrono::milliseconds(static_cast<int64_t>(std::clamp(seconds * 1000, 0.0, 2e9)));
}

class Reactor final : public grpc::ServerGenericBidiReactor {
 public:
  Reactor(grpc::GenericCallbackServerContext& context, const UnarySettings& settings)
      : method_(context.method()), settings_(settings) {
    const auto& metadata = context.client_metadata();
    const auto given = metadata.find("authorization");
    const grpc::string_ref key = given == metadata.end() ? "" : given->second;
    if (!settings.admits(std::string(key.begin(), key.end()))) {
      Finish({grpc::UNAUTHENTICATED, "the metadata must have 'authorization: Bearer API_KEY'"});
      return;
    }
    silent_->context = &context;
    alarm_.Set(std::chrono::system_clock::now() + Milliseconds(settings.idle_seconds),
               [silent = silent_](bool) {
                 const std::lock_guard lock(silent->mutex);
                 if (silent->context != nullptr) silent->context->TryCancel();
               });
    StartRead(&message_);
  }

  void OnReadDone(bool has_message) override {
    {
      const std::lock_guard lock(silent_->mutex);
      silent_->context = nullptr;
    }
    grpc::Slice whole;
    if (!has_message || !message_.DumpToSingleSlice(&whole).ok())
      return Finish({grpc::INVALID_ARGUMENT, "the call has no message"});
    message_.Clear();
    const auto finish = [this](int code, const std::string& bytes) {
      if (code != 0) return Finish({static_cast<grpc::StatusCode>(code), bytes});
      const grpc::Slice slice(bytes);
      message_ = grpc::ByteBuffer(&slice, 1);
      StartWriteAndFinish(&message_, {}, grpc::Status::OK);
    };
    settings_.handler({method_, {whole.begin(), whole.end()}, cancellation_.get_token(), finish});
  }

  void OnCancel() override { cancellation_.request_stop(); }
  void OnDone() override { delete this; }

 private:
  // The call while its message has not come. The alarm may outlive it.
  struct Silent {
    std::recursive_mutex mutex;
    grpc::GenericCallbackServerContext* context = nullptr;
  };

  const std::string method_;
  const UnarySettings& settings_;
  const std::shared_ptr<Silent> silent_ = std::make_shared<Silent>();
  grpc::Alarm alarm_;
  grpc::ByteBuffer message_;
  std::stop_source cancellation_;
};

class UnaryService final : public UnaryListener, public grpc::CallbackGenericService {
 public:
  explicit UnaryService(UnarySettings given) : settings_(std::move(given)) {
    grpc::SslServerCredentialsOptions tls;
    tls.pem_key_cert_pairs.push_back({settings_.key, settings_.certificate});
    const auto idle = static_cast<int>(Milliseconds(settings_.idle_seconds).count());
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
        .AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsOfConnection)
        .AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, settings_.max_connections)
        .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle)
        .AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, idle)
        .SetMaxReceiveMessageSize(settings_.max_message_bytes)
        .SetResourceQuota(grpc::ResourceQuota().Resize(settings_.max_held_bytes))
        .AddListeningPort(settings_.address,
                          settings_.key.empty() ? grpc::InsecureServerCredentials()
                                                : grpc::SslServerCredentials(tls),
                          &port_)
        .RegisterCallbackGenericService(this);
    server_ = builder.BuildAndStart();
  }

  ~UnaryService() override { Stop(0); }

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new Reactor(*context, settings_);
  }

  bool is_listening() const { return server_ != nullptr; }
  int port() const override { return port_; }
  void Drain(double seconds) override { Stop(seconds); }

 private:
  void Stop(double seconds) {
    if (server_ != nullptr)
      server_->Shutdown(std::chrono::system_clock::now() + Milliseconds(seconds));
  }

  const UnarySettings settings_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace
}  // namespace runnel::grpc_plugin

runnel::grpc_plugin::UnaryListener* RunnelGrpcListen(
    const runnel::grpc_plugin::UnarySettings& settings) {
  // It is never shut down, which could happen on one of its own threads.
  grpc_init();
  auto service = std::make_unique<runnel::grpc_plugin::UnaryService>(settings);
  return service->is_listening() ? service.release() : nullptr;
}
