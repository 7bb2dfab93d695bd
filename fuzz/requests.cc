// A server compiles the first part, a GraphDef, and runs it with the second as what follows on the
// wire. It also gets the second as a call by itself.

#include <algorithm>
#include <chrono>
#include <future>
#include <semaphore>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/prepare_to_run.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/distributed/wire.h"
#include "runnel/core/distributed/worker.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/graph_def/graph_writer.h"
#include "runnel/core/proto/graph.pb.h"
#include "runnel/fuzz/target.h"
#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/op_cases.h"

namespace runnel::fuzz {
namespace {

using cluster::Envelope;
using cluster::Wire;

// A call whose peer has said all that it will. It ends when it is answered, or else cancelled, or
// after the given time.
class Recording final : public grpc_plugin::Stream {
 public:
  explicit Recording(std::string said = "", std::chrono::milliseconds patience = {})
      : said_(std::move(said)), patience_(patience) {}

  bool Write(std::string_view bytes) override {
    heard += bytes;
    return true;
  }
  bool Flush() override {
    flushed.release();
    return true;
  }
  bool Read(std::span<char> bytes) override {
    if (bytes.size() > said_.size() - position_) {
      std::ignore = (awaits_flush ? flushed : cancelled_).try_acquire_for(patience_);
      return false;
    }
    position_ += said_.copy(bytes.data(), bytes.size(), position_);
    return true;
  }
  void Cancel() override { cancelled_.release(); }

  std::string heard;
  std::counting_semaphore<> flushed{0};
  bool awaits_flush = true;

 private:
  const std::string said_;
  const std::chrono::milliseconds patience_;
  size_t position_ = 0;
  std::counting_semaphore<> cancelled_{0};
};

std::string Framed(const Envelope& envelope, std::string_view payload = {}) {
  Recording recording;
  Wire(recording).Send(envelope, payload).IgnoreError();
  return recording.heard;
}

std::string OpenRequest() {
  Envelope request;
  request.mutable_open()->set_protocol(cluster::kProtocol);
  request.mutable_open()->set_optimize(true);
  request.mutable_open()->add_disabled_passes("matmuls");
  return Framed(request);
}

// Whether its last word is that all went well.
bool Serve(cluster::Worker& worker, const std::string& request,
           std::chrono::milliseconds patience = {}) {
  Recording call(request, patience);
  worker.Serve(call);
  Envelope success;
  success.mutable_done();
  return call.heard.ends_with(Framed(success));
}

StatusOr<std::string> SeedOf(const test::OpCase& each) {
  ImportOptions names = {.targets = each.targets};
  Recording arguments;
  for (const auto& [name, value] : each.feeds) {
    names.inputs.push_back(name);
    RUNNEL_RETURN_IF_ERROR(Wire(arguments).SendValue("", value));
  }
  for (const test::OpCase::Fetch& fetch : each.fetches) names.outputs.push_back(fetch.name);
  const Scope s = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const ImportedGraph graph, ImportGraphDef(s, each.graph_def, names));
  FunctionBody request = {internal::SessionAccess::GraphOf(*Session::Create(s)), {}, {}, {}};
  for (const Output& fed : graph.inputs)
    request.arguments.push_back(internal::GraphAccess::EndpointOf(fed));
  for (const Output& fetched : graph.outputs)
    request.results.push_back(internal::GraphAccess::EndpointOf(fetched));
  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody function, ExtractRun(request));
  RUNNEL_ASSIGN_OR_RETURN(std::string graph_def, SerializeFunction(function));
  return graph_def.append(kSeparator).append(arguments.heard);
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {std::string(kSeparator) + OpenRequest()};
  for (const std::string& file : test::FilesIn("kernels/testdata")) {
    const StatusOr<std::string> seed = SeedOf(test::ReadOpCases("kernels/testdata/" + file).at(0));
    if (seed.ok()) seeds.push_back(*seed);
  }
  return seeds;
}

bool Run(std::string_view input) {
  const auto [graph_def, rest] = PartsOf(input);
  const auto prepare = [](const cluster::SessionSettings& asked) {
    return internal::PrepareToRun(1, false, asked.compiler);
  };
  cluster::Worker worker({"/job:localhost/task:0", {}, {}, 1 << 20, prepare});
  Serve(worker, rest);

  Recording lease(OpenRequest(), std::chrono::hours(1));
  lease.awaits_flush = false;
  const auto holding = std::async(std::launch::async, [&] { worker.Serve(lease); });
  lease.flushed.acquire();
  Recording opened(lease.heard);
  const uint64_t session = Wire(opened).Receive()->opened().session();

  Envelope compile;
  compile.mutable_compile()->set_session(session);
  Envelope run;
  run.mutable_run()->set_session(session);
  const bool has_run = Serve(worker, Framed(compile, graph_def)) &&
                       Serve(worker, Framed(run) + rest, std::chrono::milliseconds(50));
  lease.Cancel();
  holding.wait();
  return has_run;
}

}  // namespace

Target Requests() { return {"requests", Run, Seeds, &proto::GraphDef::default_instance()}; }

}  // namespace runnel::fuzz
