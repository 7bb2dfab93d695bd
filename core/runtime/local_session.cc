#include "runnel/core/runtime/local_session.h"

#include <algorithm>

#include "runnel/core/base/recent_cache.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/runtime/compiled_function.h"

namespace runnel {
namespace {

constexpr size_t kSignaturesKept = 64;

struct Program {
  bool Matches(const RunSignature& signature) const {
    return leading_targets == signature.leading_targets &&
           std::ranges::equal(request.results, signature.fetches) &&
           std::ranges::equal(request.targets, signature.targets) &&
           std::ranges::equal(request.arguments, signature.feeds);
  }

  FunctionBody request;
  size_t leading_targets = 0;
  std::shared_ptr<const CompiledFunction> compiled;
};

class LocalSession final : public SessionBackend {
 public:
  LocalSession(std::shared_ptr<const Graph> graph, HostOptions options)
      : graph_(std::move(graph)), host_(std::move(options)) {}

  StatusOr<std::vector<Tensor>> Run(const RunSignature& signature, std::span<const Tensor> values,
                                    const RunControl& control) override {
    RUNNEL_ASSIGN_OR_RETURN(const auto compiled, Compile(signature));
    std::vector<Tensor> results(signature.fetches.size());
    RUNNEL_RETURN_IF_ERROR(compiled->Run(values, results, control));
    return results;
  }

  StatusOr<std::shared_ptr<const CompiledFunction>> Compile(
      const RunSignature& signature) override {
    RUNNEL_ASSIGN_OR_RETURN(
        const auto program,
        programs_.GetOrCreate([&](const Program& known) { return known.Matches(signature); },
                              [&] { return NewProgram(signature); }));
    return program->compiled;
  }

 private:
  StatusOr<std::shared_ptr<const Program>> NewProgram(const RunSignature& signature) const {
    auto program = std::make_shared<Program>();
    program->request = {.graph = graph_,
                        .arguments = {signature.feeds.begin(), signature.feeds.end()},
                        .results = {signature.fetches.begin(), signature.fetches.end()},
                        .targets = {signature.targets.begin(), signature.targets.end()}};
    program->leading_targets = signature.leading_targets;
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody pruned,
                            ExtractRun(program->request, program->leading_targets));
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody lowered, host_.view().pipeline.Lower(std::move(pruned)));
    program->compiled = std::make_shared<CompiledFunction>(std::move(lowered), host_.view());
    return program;
  }

  const std::shared_ptr<const Graph> graph_;
  const Host host_;
  RecentCache<Program> programs_{kSignaturesKept};
};

}  // namespace

std::unique_ptr<SessionBackend> NewLocalSession(std::shared_ptr<const Graph> graph,
                                                HostOptions options) {
  return std::make_unique<LocalSession>(std::move(graph), std::move(options));
}

}  // namespace runnel
