#include "runnel/core/runtime/local_session.h"

#include <algorithm>

#include "runnel/core/base/cpu.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/base/recent_cache.h"
#include "runnel/core/compiler/lower.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/runtime/executor.h"

namespace runnel {
namespace {

constexpr size_t kSignaturesKept = 64;
constexpr size_t kPlansKeptPerSignature = 32;

struct PlanForShapes {
  PlanForShapes(std::vector<ValueInfo> planned_feeds, Plan plan, const KernelHost& host)
      : feeds(std::move(planned_feeds)), executor(std::move(plan), host) {}

  bool Matches(std::span<const Tensor> values) const {
    return std::ranges::equal(feeds, values, {}, &ValueInfo::shape, &Tensor::shape);
  }

  std::vector<ValueInfo> feeds;
  Executor executor;
};

// The work for one signature that does not depend on shapes, and the plans that do.
struct Program {
  bool Matches(const RunSignature& signature) const {
    return std::ranges::equal(request.results, signature.fetches) &&
           std::ranges::equal(request.targets, signature.targets) &&
           std::ranges::equal(request.arguments, signature.feeds);
  }

  FunctionBody request;
  FunctionBody lowered;
  mutable RecentCache<PlanForShapes> plans{kPlansKeptPerSignature};
};

class LocalSession final : public SessionBackend {
 public:
  LocalSession(std::shared_ptr<const Graph> graph, LocalSessionOptions options)
      : graph_(std::move(graph)),
        threads_(options.thread_limit),
        shared_resources_(std::move(options.shared_resources)),
        readable_folders_(std::move(options.readable_folders)),
        host_{threads_,           *buffers_,           *shared_resources_,
              private_resources_, options.use_plugins, options.optimize,
              readable_folders_} {}

  StatusOr<std::vector<Tensor>> Run(const RunSignature& signature, std::span<const Tensor> values,
                                    const RunControl& control) override {
    const FlushDenormals flush;
    RUNNEL_ASSIGN_OR_RETURN(
        const auto program,
        programs_.GetOrCreate([&](const Program& known) { return known.Matches(signature); },
                              [&] { return Compile(signature); }));
    RUNNEL_ASSIGN_OR_RETURN(const auto plan,
                            program->plans.GetOrCreate(
                                [&](const PlanForShapes& known) { return known.Matches(values); },
                                [&] { return PlanFor(*program, values); }));
    std::vector<Tensor> results(signature.fetches.size());
    RUNNEL_RETURN_IF_ERROR(plan->executor.Run(values, results, control));
    for (Tensor& result : results) {  // One may view the memory that the caller lent.
      if (!IsBorrowed(result)) continue;
      RUNNEL_ASSIGN_OR_RETURN(result, CopyTensor(result));
    }
    return results;
  }

 private:
  StatusOr<std::shared_ptr<const Program>> Compile(const RunSignature& signature) const {
    auto program = std::make_shared<Program>();
    program->request = {.graph = graph_,
                        .arguments = {signature.feeds.begin(), signature.feeds.end()},
                        .results = {signature.fetches.begin(), signature.fetches.end()},
                        .targets = {signature.targets.begin(), signature.targets.end()}};
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody pruned, ExtractRun(program->request));
    RUNNEL_ASSIGN_OR_RETURN(program->lowered, Lower(std::move(pruned)));
    return program;
  }

  StatusOr<std::shared_ptr<const PlanForShapes>> PlanFor(const Program& program,
                                                         std::span<const Tensor> values) const {
    std::vector<ValueInfo> feeds;
    for (const Tensor& value : values)
      feeds.push_back({.dtype = value.dtype(), .shape = value.shape()});
    RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(program.lowered, feeds, host_));
    return std::make_shared<PlanForShapes>(std::move(feeds), std::move(plan), host_);
  }

  const std::shared_ptr<const Graph> graph_;
  ThreadShare threads_;
  const std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
  const std::shared_ptr<ResourceManager> shared_resources_;
  ResourceManager private_resources_;
  const std::vector<std::string> readable_folders_;
  const KernelHost host_;
  RecentCache<Program> programs_{kSignaturesKept};
};

}  // namespace

std::unique_ptr<SessionBackend> NewLocalSession(std::shared_ptr<const Graph> graph,
                                                LocalSessionOptions options) {
  return std::make_unique<LocalSession>(std::move(graph), std::move(options));
}

}  // namespace runnel
