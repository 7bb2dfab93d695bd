#include <chrono>
#include <cmath>
#include <future>
#include <optional>
#include <stop_token>

#include "runnel/core/base/errors.h"
#include "runnel/core/distributed/link.h"
#include "runnel/core/distributed/wire.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/io/graph_def/graph_writer.h"

namespace runnel::cluster {
namespace {

struct Peer {
  // For messages.
  std::string name;
  std::unique_ptr<grpc_plugin::Channel> channel;
  LinkContext& context;

  Status Lost(std::string_view why) const {
    context.has_lost_a_server = true;
    return Unavailable("cannot reach ", name, ": ", why);
  }
};

// The session's side of one call, which ends with the run's deadline or cancellation. A failure to
// send need not be heeded: the next Receive tells its cause.
class Request {
 public:
  Request(const Peer& peer, const RunControl& control)
      : peer_(peer),
        control_(control),
        call_(peer.channel->NewCall(control.seconds_left())),
        wire_(*call_),
        on_stop_(control.cancellation(), [this] { call_->Cancel(); }) {}

  void Start(const Envelope& request, std::string_view payload = {}) {
    call_->Start();
    wire_.Send(request, payload).IgnoreError();
  }

  void Cancel() { call_->Cancel(); }
  Wire& wire() { return wire_; }

  // The server's error, if that is what it says.
  StatusOr<Envelope> Receive() {
    StatusOr<Envelope> envelope = wire_.Receive();
    if (!envelope.ok()) return Explain(envelope.status());
    if (!envelope->has_done()) return envelope;
    wire_.StopSending();
    call_->Finish();
    const Envelope::Done& done = envelope->done();
    if (done.code() == 0) return envelope;
    if (done.is_forgotten()) peer_.context.has_lost_a_server = true;
    const bool is_known =
        done.code() > 0 && done.code() <= static_cast<int>(StatusCode::kUnauthenticated);
    return Status(is_known ? static_cast<StatusCode>(done.code()) : StatusCode::kUnknown,
                  absl::StrCat("on ", peer_.name, ": ", done.message()));
  }

  StatusOr<Tensor> ReceiveValue(const Envelope& envelope) {
    StatusOr<Tensor> value = wire_.ReceiveValue(envelope);
    return value.ok() ? value : Explain(value.status());
  }

 private:
  Status Explain(const Status& failure) {
    if (failure.code() != StatusCode::kUnavailable) return failure.WithContext(peer_.name);
    wire_.StopSending();
    const std::string why = call_->Finish();
    // The server's clock may be the first to see the deadline.
    constexpr double kClockSlack = 0.01;
    RUNNEL_RETURN_IF_ERROR(control_.Check());
    if (control_.seconds_left() < kClockSlack)
      return DeadlineExceeded("the run passed its deadline");
    return peer_.Lost(why.empty() ? "it ended the call" : why);
  }

  const Peer& peer_;
  const RunControl control_;
  const std::unique_ptr<grpc_plugin::Call> call_;
  Wire wire_;
  const std::stop_callback<std::function<void()>> on_stop_;
};

class RemoteRun final : public PartRun {
 public:
  RemoteRun(const Peer& peer, const Envelope& request, const std::vector<Tensor>& arguments,
            const std::vector<ValueInfo>& results, const RunControl& control)
      : request_(peer, control), expected_(results) {
    request_.Start(request);
    for (const Tensor& argument : arguments) request_.wire().SendValue("", argument).IgnoreError();
    request_.wire().Flush().IgnoreError();
  }

  Status Deliver(const std::string& name, const Tensor& value) override {
    if (request_.wire().SendValue(name, value).ok()) request_.wire().Flush().IgnoreError();
    return OkStatus();
  }

  Status Finish(std::span<Tensor> results, const Sender& send) override {
    size_t count = 0;
    while (true) {
      RUNNEL_ASSIGN_OR_RETURN(const Envelope envelope, request_.Receive());
      if (envelope.has_done()) break;
      RUNNEL_ASSIGN_OR_RETURN(Tensor value, request_.ReceiveValue(envelope));
      if (!envelope.value().name().empty()) {
        RUNNEL_RETURN_IF_ERROR(send(envelope.value().name(), value));
      } else if (count < results.size() && value.dtype() == expected_[count].dtype &&
                 value.shape().IsCompatibleWith(expected_[count].shape)) {
        results[count++] = std::move(value);
      } else {
        return Internal("a server gave a result that was not asked for");
      }
    }
    return count == results.size() ? OkStatus() : Internal("a server gave too few results");
  }

 private:
  Request request_;
  const std::vector<ValueInfo>& expected_;
};

class RemoteLink final : public Link {
 public:
  explicit RemoteLink(Peer peer) : peer_(std::move(peer)) {}

  Status Open(const std::string& task, const RunControl& control);

  const std::string& task() const override { return task_; }
  const Addresses& cluster() const override { return cluster_; }
  StatusOr<std::unique_ptr<const CompiledPart>> Compile(const FunctionBody& function,
                                                        const RunControl& control) override;

 private:
  class Part;

  Envelope OpenRequest(const std::string& task) const;

  const Peer peer_;
  // The server keeps the session for as long as this call lasts.
  Request lease_{peer_, {}};
  uint64_t session_ = 0;
  std::string task_;
  Addresses cluster_;
  std::atomic<uint64_t> functions_ = 0;
  std::mutex mutex_;
  // The server hears of them with the next function.
  std::vector<uint64_t> released_;
};

class RemoteLink::Part final : public CompiledPart {
 public:
  Part(RemoteLink& link, std::vector<ValueInfo> results)
      : link_(link), results_(std::move(results)) {
    request_.mutable_run()->set_session(link.session_);
    request_.mutable_run()->set_function(++link.functions_);
  }

  ~Part() override {
    const std::lock_guard lock(link_.mutex_);
    link_.released_.push_back(number());
  }

  uint64_t number() const { return request_.run().function(); }

  std::unique_ptr<PartRun> Start(std::vector<Tensor> arguments,
                                 const RunControl& control) const override {
    return std::make_unique<RemoteRun>(link_.peer_, request_, arguments, results_, control);
  }

 private:
  RemoteLink& link_;
  const std::vector<ValueInfo> results_;
  Envelope request_;
};

Envelope RemoteLink::OpenRequest(const std::string& task) const {
  const SessionSettings& settings = peer_.context.settings;
  Envelope request;
  Envelope::Open& open = *request.mutable_open();
  open.set_protocol(kProtocol);
  open.set_task(task);
  open.set_threads(settings.threads);
  open.set_use_plugins(settings.use_plugins);
  open.set_optimize(settings.optimize);
  open.set_seed(settings.seed);
  open.set_precision(static_cast<int>(settings.compiler.precision));
  open.set_emulate_precision(settings.compiler.emulate_precision);
  open.set_kernels(settings.compiler.kernels);
  for (const std::string& pass : settings.compiler.disabled_passes) open.add_disabled_passes(pass);
  return request;
}

// The call outlasts any deadline, so the wait for its answer is timed from outside.
Status RemoteLink::Open(const std::string& task, const RunControl& control) {
  std::future<StatusOr<Envelope>> answer = std::async(std::launch::async, [&] {
    lease_.Start(OpenRequest(task));
    lease_.wire().Flush().IgnoreError();
    return lease_.Receive();
  });
  const double patience = peer_.context.network.settings.peer_timeout_seconds;
  const auto start = std::chrono::steady_clock::now();
  while (answer.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    const Status given_up = waited.count() < patience
                                ? control.Check()
                                : peer_.Lost(absl::StrCat("no answer in ", patience, " s"));
    if (given_up.ok()) continue;
    lease_.Cancel();
    return given_up;
  }
  RUNNEL_ASSIGN_OR_RETURN(const Envelope reply, answer.get());
  if (!reply.has_opened()) return Internal(peer_.name, " did not open a session");
  session_ = reply.opened().session();
  task_ = reply.opened().task();
  for (const auto& each : reply.opened().cluster()) cluster_[each.name()] = each.address();
  return OkStatus();
}

StatusOr<std::unique_ptr<const CompiledPart>> RemoteLink::Compile(const FunctionBody& function,
                                                                  const RunControl& control) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string graph_def, SerializeFunction(function));
  auto part = std::make_unique<const Part>(*this, InfosOf(function.results));
  Envelope envelope;
  Envelope::Compile& compile = *envelope.mutable_compile();
  compile.set_session(session_);
  compile.set_function(part->number());
  {
    const std::lock_guard lock(mutex_);
    for (const uint64_t released : std::exchange(released_, {})) compile.add_released(released);
  }
  Request request(peer_, control);
  request.Start(envelope, graph_def);
  request.wire().Flush().IgnoreError();
  RUNNEL_RETURN_IF_ERROR(request.Receive().status());
  return part;
}

}  // namespace

StatusOr<std::unique_ptr<Link>> OpenRemoteLink(const std::string& task, const std::string& address,
                                               LinkContext& context, const RunControl& control) {
  RUNNEL_ASSIGN_OR_RETURN(const Address parsed, Address::Parse(address));
  const Network& network = context.network;
  auto link = std::make_unique<RemoteLink>(
      Peer{task.empty() ? absl::StrCat(kGrpcScheme, address) : absl::StrCat(task, " at ", address),
           network.transport->Connect(parsed.ToString(), network.settings), context});
  RUNNEL_RETURN_IF_ERROR(link->Open(task, control));
  return link;
}

}  // namespace runnel::cluster
