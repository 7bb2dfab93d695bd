// The service has one method, whose messages are plain bytes. So no code is generated for it, and
// gRPC's own use of protobuf stays out of the process.

#include <grpcpp/grpcpp.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <chrono>
#include <cmath>
#include <stop_token>

#include "adapters/grpc/framed_stream.h"

namespace runnel::grpc_plugin {
namespace {

constexpr const char* kMethod = "/runnel.Worker/Exchange";
// A session holds one for as long as it lives, and a run holds another.
constexpr int kMaxServerThreads = 4096;
constexpr std::chrono::seconds kTimeToPart(1);

using grpc::ByteBuffer;
using ServerFrames = grpc::ServerReaderWriter<ByteBuffer, ByteBuffer>;

std::vector<std::pair<const char*, int>> CommonArguments(const Settings& settings) {
  const int half = static_cast<int>(std::clamp(settings.peer_timeout_seconds * 500, 50.0, 1e9));
  return {{GRPC_ARG_KEEPALIVE_TIME_MS, half},
          {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, half},
          {"grpc.http2.ping_timeout_ms", half},
          {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
          {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
          {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
          // In spite of its name, this is how long connecting may take.
          {GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 2 * half},
          {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, static_cast<int>(kFrameBytes)},
          // A step must not run twice.
          {GRPC_ARG_ENABLE_RETRIES, 0},
          {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
          {GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1},
          // A new session must not inherit the pause after an old one's failure.
          {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},
          // Two servers on one port would each hold some of the variables.
          {GRPC_ARG_ALLOW_REUSEPORT, 0}};
}

class ClientCall final : public Framed<Call> {
 public:
  ClientCall(std::shared_ptr<grpc::Channel> channel, double seconds)
      : channel_(std::move(channel)) {
    constexpr double kLongestSeconds = 1e9;
    if (seconds >= kLongestSeconds) return;
    const auto milliseconds = static_cast<int64_t>(std::ceil(std::max(seconds, 0.0) * 1000));
    context_.set_deadline(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                       gpr_time_from_millis(milliseconds, GPR_TIMESPAN)));
  }

  ~ClientCall() override {
    if (frames_ == nullptr) return;
    context_.TryCancel();
    End();
  }

  void Start() override {
    frames_.reset(grpc::internal::ClientReaderWriterFactory<ByteBuffer, ByteBuffer>::Create(
        channel_.get(), {kMethod, grpc::internal::RpcMethod::BIDI_STREAMING}, &context_));
  }

  void Cancel() override { context_.TryCancel(); }
  std::string Finish() override { return End(); }

 private:
  bool WriteFrame(const ByteBuffer& frame) override { return frames_->Write(frame); }
  bool ReadFrame(ByteBuffer& frame) override { return frames_->Read(&frame); }

  std::string End() {
    frames_->WritesDone();
    for (ByteBuffer unwanted; frames_->Read(&unwanted);) context_.TryCancel();
    const grpc::Status status = std::exchange(frames_, nullptr)->Finish();
    if (status.ok() || !status.error_message().empty()) return status.error_message();
    return "gRPC's error " + std::to_string(status.error_code());
  }

  const std::shared_ptr<grpc::Channel> channel_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<ByteBuffer, ByteBuffer>> frames_;
};

class ClientChannel final : public Channel {
 public:
  ClientChannel(const std::string& address, const Settings& settings) {
    grpc::ChannelArguments arguments;
    for (const auto& [name, value] : CommonArguments(settings)) arguments.SetInt(name, value);
    const auto credentials =
        settings.key.empty()
            ? grpc::InsecureChannelCredentials()
            : grpc::SslCredentials({settings.authority, settings.key, settings.certificate});
    channel_ = grpc::CreateCustomChannel("dns:///" + address, credentials, arguments);
  }

  std::unique_ptr<Call> NewCall(double seconds) override {
    return std::make_unique<ClientCall>(channel_, seconds);
  }

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

class ServerCall final : public Framed<Stream> {
 public:
  ServerCall(grpc::ServerContext& context, ServerFrames& frames)
      : context_(context), frames_(frames) {}

  void Cancel() override { context_.TryCancel(); }

 private:
  bool WriteFrame(const ByteBuffer& frame) override { return frames_.Write(frame); }
  bool ReadFrame(ByteBuffer& frame) override { return frames_.Read(&frame); }

  grpc::ServerContext& context_;
  ServerFrames& frames_;
};

std::shared_ptr<grpc::ServerCredentials> ServerCredentials(const Settings& settings) {
  if (settings.key.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = settings.authority;
  tls.pem_key_cert_pairs.push_back({settings.key, settings.certificate});
  return grpc::SslServerCredentials(tls);
}

class Service final : public Listener, public grpc::Service {
 public:
  Service(const std::vector<std::string>& addresses, const Settings& settings,
          std::function<void(Stream&)> handler) {
    const auto serve = [this, handler = std::move(handler)](Service*, grpc::ServerContext* context,
                                                            ServerFrames* frames) {
      ServerCall call(*context, *frames);
      const std::stop_callback on_closing(closing_.get_token(), [&] { call.Cancel(); });
      handler(call);
      return grpc::Status::OK;
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        kMethod, grpc::internal::RpcMethod::BIDI_STREAMING,
        new grpc::internal::BidiStreamingHandler<Service, ByteBuffer, ByteBuffer>(serve, this)));

    grpc::ServerBuilder builder;
    for (const auto& [name, value] : CommonArguments(settings))
      builder.AddChannelArgument(name, value);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxServerThreads));
    for (const std::string& address : addresses)
      builder.AddListeningPort(address, ServerCredentials(settings));
    server_ = builder.RegisterService(this).BuildAndStart();
  }

  // If gRPC had to cancel the calls, it would drop the connections, and their clients would log
  // that.
  ~Service() override {
    closing_.request_stop();
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kTimeToPart);
  }

  bool is_listening() const { return server_ != nullptr; }

 private:
  std::stop_source closing_;
  std::unique_ptr<grpc::Server> server_;
};

class Grpc final : public Transport {
 public:
  // It is never shut down, which would take its threads with it after each session.
  Grpc() { grpc_init(); }

  std::unique_ptr<Channel> Connect(const std::string& address, const Settings& settings) override {
    return std::make_unique<ClientChannel>(address, settings);
  }

  std::unique_ptr<Listener> Listen(const std::vector<std::string>& addresses,
                                   const Settings& settings,
                                   std::function<void(Stream&)> handler) override {
    auto service = std::make_unique<Service>(addresses, settings, std::move(handler));
    return service->is_listening() ? std::move(service) : nullptr;
  }
};

}  // namespace
}  // namespace runnel::grpc_plugin

runnel::grpc_plugin::Transport* RunnelGrpcTransport() {
  static auto* const kTransport = new runnel::grpc_plugin::Grpc;
  return kTransport;
}
