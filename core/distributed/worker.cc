#include "runnel/core/distributed/worker.h"

#include <algorithm>
#include <random>
#include <stop_token>
#include <thread>

#include "runnel/core/base/errors.h"
#include "runnel/core/distributed/partition.h"
#include "runnel/core/distributed/rendezvous.h"
#include "runnel/core/distributed/wire.h"
#include "runnel/core/io/graph_def/importer.h"
#include "runnel/core/runtime/compiled_function.h"

namespace runnel::cluster {
namespace {

constexpr size_t kMaxSessions = 1024;
constexpr size_t kMaxFunctionsPerSession = 4096;
constexpr size_t kMaxErrorBytes = 1 << 16;

struct Compiled {
  std::vector<ValueInfo> arguments;
  size_t result_count = 0;
  std::shared_ptr<const Runnable> runnable;
};

StatusOr<std::shared_ptr<const Compiled>> CompileGraph(std::string_view graph_def,
                                                       const Host& host) {
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody function, ParseFunction(graph_def));
  auto compiled = std::make_shared<Compiled>();
  for (const Endpoint argument : function.arguments) compiled->arguments.push_back(argument.info());
  compiled->result_count = function.results.size();
  RUNNEL_ASSIGN_OR_RETURN(compiled->runnable, LowerAndCompile(std::move(function), host.view()));
  return compiled;
}

uint64_t RandomNumber() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

}  // namespace

struct Worker::Session {
  std::unique_ptr<const Host> host;
  std::map<uint64_t, std::shared_ptr<const Compiled>> functions = {};
};

// The server's side of one call.
class Worker::Answer {
 public:
  Answer(Worker& worker, grpc_plugin::Stream& stream)
      : worker_(worker), wire_(stream, worker.options_.max_request_bytes) {}

  void Give() {
    Status status = CatchExceptions([this] { return Dispatch(); });
    if (stop_.stop_requested() && status.code() == StatusCode::kCancelled) status = input_error_;
    Envelope::Done& done = *last_word_.mutable_done();
    done.set_code(static_cast<int>(status.code()));
    done.set_message(status.message().substr(0, kMaxErrorBytes));
    const bool is_written = wire_.Send(last_word_).ok();
    worker_.bytes_received_ += wire_.bytes_received();
    worker_.bytes_sent_ += wire_.bytes_sent();
    if (is_written) wire_.Flush().IgnoreError();  // Nobody is left to tell.
  }

 private:
  Status Dispatch() {
    RUNNEL_ASSIGN_OR_RETURN(const Envelope request, wire_.Receive());
    if (request.has_open()) return Open(request.open());
    if (request.has_compile()) return Compile(request);
    if (request.has_run()) return Run(request.run());
    return InvalidArgument("a malformed message: it asks for nothing that a server does");
  }

  Status Open(const Envelope::Open& request) {
    const WorkerOptions& options = worker_.options_;
    if (request.protocol() != kProtocol) {
      return FailedPrecondition("the session speaks protocol ", request.protocol(),
                                " and the server ", kProtocol, "; use one version of Runnel");
    }
    if (!request.task().empty() && request.task() != options.task)
      return FailedPrecondition("the server at its address is ", options.task);
    const CompilerOptions compiler = {
        .precision = static_cast<Precision>(request.precision()),
        .emulate_precision = request.emulate_precision(),
        .disabled_passes = {request.disabled_passes().begin(), request.disabled_passes().end()},
        .kernels = request.kernels().empty() ? "auto" : request.kernels()};
    session_ = std::make_shared<Session>();
    RUNNEL_ASSIGN_OR_RETURN(session_->host,
                            worker_.NewHost({request.threads(), request.use_plugins(),
                                             request.optimize(), compiler, request.seed()}));
    const uint64_t id = RandomNumber();
    if (const std::lock_guard lock(worker_.mutex_); worker_.sessions_.size() < kMaxSessions) {
      worker_.sessions_[id] = session_;
    } else {
      return ResourceExhausted("the server has its limit of ", kMaxSessions, " sessions");
    }
    const Status ended = CatchExceptions([&] { return Hold(id); });
    const std::lock_guard lock(worker_.mutex_);
    worker_.sessions_.erase(id);
    return ended;
  }

  // Returns when the client ends the call, or dies.
  Status Hold(uint64_t session) {
    Envelope reply;
    Envelope::Opened& opened = *reply.mutable_opened();
    opened.set_session(session);
    opened.set_task(worker_.options_.task);
    for (const auto& [name, address] : worker_.options_.cluster) {
      Envelope::Opened::Task& task = *opened.add_cluster();
      task.set_name(name);
      task.set_address(address);
    }
    RUNNEL_RETURN_IF_ERROR(wire_.Send(reply));
    RUNNEL_RETURN_IF_ERROR(wire_.Flush());
    return wire_.Receive().status();
  }

  Status FindSession(uint64_t id) {
    const std::lock_guard lock(worker_.mutex_);
    if (const auto found = worker_.sessions_.find(id); found != worker_.sessions_.end()) {
      session_ = found->second;
      return OkStatus();
    }
    last_word_.mutable_done()->set_is_forgotten(true);
    return Aborted(
        "the server has restarted, or lost its connection to the session; create a new "
        "session");
  }

  Status Compile(const Envelope& envelope) {
    const Envelope::Compile& request = envelope.compile();
    RUNNEL_RETURN_IF_ERROR(FindSession(request.session()));
    RUNNEL_ASSIGN_OR_RETURN(const std::string graph_def, wire_.ReceivePayload(envelope));
    const auto compiled = CompileGraph(graph_def, *session_->host);
    const std::lock_guard lock(worker_.mutex_);
    for (const uint64_t released : request.released()) session_->functions.erase(released);
    if (session_->functions.size() >= kMaxFunctionsPerSession) {
      return ResourceExhausted("the session has its limit of ", kMaxFunctionsPerSession,
                               " functions on the server");
    }
    if (compiled.ok()) session_->functions[request.function()] = *compiled;
    return compiled.status();
  }

  StatusOr<std::shared_ptr<const Compiled>> FindFunction(const Envelope::Run& request) {
    RUNNEL_RETURN_IF_ERROR(FindSession(request.session()));
    const std::lock_guard lock(worker_.mutex_);
    const auto found = session_->functions.find(request.function());
    if (found != session_->functions.end()) return found->second;
    return NotFound("the session has no function ", request.function());
  }

  StatusOr<Tensor> ReceiveArgument(const ValueInfo& expected) {
    RUNNEL_ASSIGN_OR_RETURN(const Envelope envelope, wire_.Receive());
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, wire_.ReceiveValue(envelope));
    if (value.dtype() == expected.dtype && value.shape().IsCompatibleWith(expected.shape))
      return value;
    return InvalidArgument("an argument must be ", expected.dtype, expected.shape, ", but is ",
                           value.dtype(), value.shape());
  }

  Status DeliverUntilError(const Rendezvous& rendezvous) {
    while (true) {
      RUNNEL_ASSIGN_OR_RETURN(const Envelope envelope, wire_.Receive());
      RUNNEL_ASSIGN_OR_RETURN(Tensor value, wire_.ReceiveValue(envelope));
      internal::RendezvousAccess::Deliver(rendezvous, envelope.value().name(), std::move(value));
    }
  }

  Status Run(const Envelope::Run& request) {
    RUNNEL_ASSIGN_OR_RETURN(const auto function, FindFunction(request));
    std::vector<Tensor> arguments;
    for (const ValueInfo& expected : function->arguments) {
      RUNNEL_ASSIGN_OR_RETURN(arguments.emplace_back(), ReceiveArgument(expected));
    }
    const Rendezvous rendezvous = internal::RendezvousAccess::Forwarding(
        [this](const std::string& name, const Tensor& value) {
          RUNNEL_RETURN_IF_ERROR(wire_.SendValue(name, value));
          return wire_.Flush();
        });
    // It also learns of a cancelled call, a passed deadline and a dead client.
    receiver_ = std::jthread([this, rendezvous] {
      input_error_ = CatchExceptions([&] { return DeliverUntilError(rendezvous); });
      stop_.request_stop();
    });

    RunControl control;
    control.set_cancellation(stop_.get_token());
    control.set_rendezvous(&rendezvous);
    std::vector<Tensor> results(function->result_count);
    RUNNEL_RETURN_IF_ERROR(function->runnable->RunInto(arguments, results, {}, control));
    for (const Tensor& result : results) RUNNEL_RETURN_IF_ERROR(wire_.SendValue("", result));
    return OkStatus();
  }

  Worker& worker_;
  Wire wire_;
  std::shared_ptr<Session> session_;
  Envelope last_word_;
  std::stop_source stop_;
  // Set before the stop is requested.
  Status input_error_;
  // It ends when the client has heard Done.
  std::jthread receiver_;
};

StatusOr<std::unique_ptr<const Host>> Worker::NewHost(const SessionSettings& settings) const {
  RUNNEL_ASSIGN_OR_RETURN(HostOptions host, options_.prepare_host(settings));
  host.shared_resources = resources_;
  host.seed = settings.seed;
  return std::make_unique<const Host>(std::move(host));
}

void Worker::Serve(grpc_plugin::Stream& stream) {
  const Status answered = CatchExceptions([&] {
    Answer(*this, stream).Give();
    return OkStatus();
  });
  if (!answered.ok()) stream.Cancel();
}

}  // namespace runnel::cluster
