#include "runnel/c/session.h"

#include <algorithm>
#include <chrono>
#include <random>

#include <absl/container/inlined_vector.h>

#include "runnel/c/status.h"
#include "runnel/c/tensor.h"
#include "runnel/cc/session/run_controls.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/graph_def/importer.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel::c {
namespace {

struct Request {
  std::span<const TF_Output> feeds;
  std::span<const TF_Output> fetches;
  std::span<const TF_Operation* const> targets;
  // TensorFlow's C API lets a feed have another shape than its placeholder declares.
  bool ignores_shapes = false;
};

bool AreSame(std::span<const TF_Output> a, std::span<const TF_Output> b) {
  return std::ranges::equal(
      a, b, [](TF_Output x, TF_Output y) { return x.oper == y.oper && x.index == y.index; });
}

std::string NameOf(TF_Output output) {
  return absl::StrCat(output.oper->node->name(), ":", output.index);
}

}  // namespace

struct CompiledRun {
  explicit CompiledRun(const Request& request)
      : feeds(request.feeds.begin(), request.feeds.end()),
        fetches(request.fetches.begin(), request.fetches.end()),
        targets(request.targets.begin(), request.targets.end()),
        ignores_shapes(request.ignores_shapes) {}

  bool Matches(const Request& request) const {
    return AreSame(fetches, request.fetches) && AreSame(feeds, request.feeds) &&
           std::ranges::equal(targets, request.targets) && ignores_shapes == request.ignores_shapes;
  }

  std::vector<TF_Output> feeds;
  std::vector<TF_Output> fetches;
  std::vector<const TF_Operation*> targets;
  bool ignores_shapes;
  // What each feed must be.
  std::vector<ValueInfo> expected;
  std::shared_ptr<const Runnable> runnable;
};

namespace {

using CompiledPtr = std::shared_ptr<const CompiledRun>;

StatusOr<SourceModule> ReadNeeded(GraphState& graph, const Request& request) {
  Selection selection;
  for (const TF_Output feed : request.feeds) {
    RUNNEL_RETURN_IF_ERROR(CheckOutput(graph, feed).WithContext("the inputs"));
    selection.fed.push_back(NameOf(feed));
  }
  for (const TF_Output fetch : request.fetches) {
    RUNNEL_RETURN_IF_ERROR(CheckOutput(graph, fetch).WithContext("the outputs"));
    selection.wanted.push_back(NameOf(fetch));
  }
  for (const TF_Operation* target : request.targets) {
    RUNNEL_RETURN_IF_ERROR(CheckOperation(graph, target).WithContext("the targets"));
    selection.wanted.push_back(target->node->name() + ":0");
  }
  if (selection.wanted.empty()) return InvalidArgument("a run needs an output or a target");
  const std::lock_guard lock(graph.mutex);
  return graph.Read(std::move(selection));
}

StatusOr<CompiledPtr> Compile(TF_Session& session, const Request& request) {
  RUNNEL_ASSIGN_OR_RETURN(SourceModule module, ReadNeeded(*session.graph, request));
  for (SourceNode& node : module.main.nodes) {
    if (request.ignores_shapes && IsPlaceholderOp(node.op))
      node.attrs.Set("shape", Shape::UnknownRank());
  }
  const auto graph = std::make_shared<Graph>();
  RUNNEL_ASSIGN_OR_RETURN(
      const ImportedNodes nodes,
      ImportModule(std::move(module), *graph, [](const std::string& name) { return name; }));
  auto run = std::make_shared<CompiledRun>(request);
  FunctionBody function = {.graph = graph, .arguments = {}, .results = {}, .targets = {}};
  for (const TF_Output feed : request.feeds) {
    RUNNEL_ASSIGN_OR_RETURN(function.arguments.emplace_back(), FindValue(nodes, NameOf(feed)));
    run->expected.push_back(function.arguments.back().info().WithoutValue());
  }
  for (const TF_Output fetch : request.fetches) {
    RUNNEL_ASSIGN_OR_RETURN(function.results.emplace_back(), FindValue(nodes, NameOf(fetch)));
  }
  for (const TF_Operation* target : request.targets) {
    RUNNEL_ASSIGN_OR_RETURN(function.targets.emplace_back(),
                            FindNode(nodes, target->node->name() + ":0"));
  }
  RUNNEL_ASSIGN_OR_RETURN(function, ExtractRun(function));
  SessionBackend& backend = internal::SessionAccess::BackendOf(session.session);
  RUNNEL_ASSIGN_OR_RETURN(run->runnable, backend.CompileFunction(std::move(function)));
  return run;
}

StatusOr<CompiledPtr> CompiledFor(TF_Session& session, Request request,
                                  std::span<const Tensor> values) {
  RUNNEL_ASSIGN_OR_RETURN(
      CompiledPtr run,
      session.runs.GetOrCreate([&](const CompiledRun& known) { return known.Matches(request); },
                               [&] { return Compile(session, request); }));
  for (size_t i = 0; i < values.size(); ++i) {
    const ValueInfo& expected = run->expected[i];
    const bool has_type = values[i].dtype() == expected.dtype;
    if (has_type && values[i].shape().IsCompatibleWith(expected.shape)) continue;
    if (has_type && !std::exchange(request.ignores_shapes, true))
      return CompiledFor(session, request, values);
    return InvalidArgument("the input '", NameOf(request.feeds[i]), "' must be ", expected.dtype,
                           expected.shape, ", but is ", values[i].dtype(), values[i].shape());
  }
  return run;
}

Status ExplainDenial(const Status& status) {
  if (status.code() != StatusCode::kPermissionDenied) return status;
  return {status.code(), absl::StrCat(status.message(), "; in C, to RUNNEL_READABLE_FOLDERS")};
}

Status Run(TF_Session& session, const Request& request, std::string_view run_options,
           TF_Tensor* const* inputs, TF_Tensor** outputs) {
  if (session.is_closed) return Cancelled("the session is closed");
  RUNNEL_ASSIGN_OR_RETURN(int64_t timeout_ms, ReadTimeoutMs(run_options));
  if (timeout_ms == 0) timeout_ms = session.timeout_ms;
  RunControl control;
  if (timeout_ms > 0) {
    RUNNEL_RETURN_IF_ERROR(internal::SetControls(
        std::chrono::duration<double, std::milli>(timeout_ms), {}, nullptr, control));
  }
  absl::InlinedVector<Tensor, 4> values(request.feeds.size());
  for (size_t i = 0; i < values.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(values[i], BorrowFromC(inputs[i]));
  }
  RUNNEL_ASSIGN_OR_RETURN(const CompiledPtr run, CompiledFor(session, request, values));
  absl::InlinedVector<Tensor, 4> results(request.fetches.size());
  RUNNEL_RETURN_IF_ERROR(ExplainDenial(run->runnable->Run(values, results, control)));
  absl::InlinedVector<std::unique_ptr<TF_Tensor>, 4> converted;
  for (Tensor& result : results) {
    // The caller may write it, and must not change a constant or a variable by that.
    if (IsTriviallyCopyable(result.dtype()) && !IsSoleOwner(result)) {
      RUNNEL_ASSIGN_OR_RETURN(result, CopyTensor(result));
    }
    RUNNEL_ASSIGN_OR_RETURN(converted.emplace_back(), ShareWithC(std::move(result)));
  }
  for (std::unique_ptr<TF_Tensor>& each : converted) *outputs++ = each.release();
  return OkStatus();
}

}  // namespace

StatusOr<Session> NewEmptySession(const SessionOptions& options) {
  // As in TensorFlow, ops with no seed draw other numbers in each session.
  return Session::Create(Scope::NewRootScope({.seed = std::random_device()()}), options);
}

}  // namespace runnel::c

namespace c = runnel::c;

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status) {
  return c::ReportOr<TF_Session*>(nullptr, status, [&]() -> runnel::StatusOr<TF_Session*> {
    if (graph == nullptr) return runnel::InvalidArgument("the graph is null");
    RUNNEL_ASSIGN_OR_RETURN(const auto converted, c::SessionOptionsOf(options));
    RUNNEL_ASSIGN_OR_RETURN(const runnel::Session session, c::NewEmptySession(converted));
    return new TF_Session(*graph, session, options);
  });
}

void TF_CloseSession(TF_Session* session, TF_Status* status) {
  if (session != nullptr) session->is_closed = true;
  c::Report(status, [] { return runnel::OkStatus(); });
}

void TF_DeleteSession(TF_Session* session, TF_Status* status) {
  c::Report(status, [&] {
    delete session;
    return runnel::OkStatus();
  });
}

void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                   TF_Tensor* const* input_values, int num_inputs, const TF_Output* outputs,
                   TF_Tensor** output_values, int num_outputs, const TF_Operation* const* targets,
                   int num_targets, TF_Buffer* /*run_metadata*/, TF_Status* status) {
  std::ranges::fill(c::SpanOf(output_values, num_outputs), nullptr);
  c::Report(status, [&] {
    if (session == nullptr) return runnel::InvalidArgument("the session is null");
    const c::Request request = {c::SpanOf(inputs, num_inputs), c::SpanOf(outputs, num_outputs),
                                c::SpanOf(targets, num_targets)};
    return c::Run(*session, request, c::BytesOf(run_options), input_values, output_values);
  });
}
