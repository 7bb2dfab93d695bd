#include "runnel/core/runtime/session_backend.h"

#include <algorithm>

#include "runnel/core/graph/prune.h"

namespace runnel {
namespace {

constexpr size_t kSignaturesKept = 64;

}  // namespace

struct SessionBackend::CompiledSignature {
  bool Matches(const RunSignature& signature) const {
    return leading_targets == signature.leading_targets &&
           std::ranges::equal(request.results, signature.fetches) &&
           std::ranges::equal(request.targets, signature.targets) &&
           std::ranges::equal(request.arguments, signature.feeds);
  }

  FunctionBody request;
  size_t leading_targets = 0;
  std::shared_ptr<const Runnable> compiled;
};

SessionBackend::SessionBackend(std::shared_ptr<const Graph> graph)
    : graph_(std::move(graph)),
      signatures_(std::make_unique<RecentCache<CompiledSignature>>(kSignaturesKept)) {}

SessionBackend::~SessionBackend() = default;

void SessionBackend::ForgetSignatures() { signatures_.reset(); }

StatusOr<std::vector<Tensor>> SessionBackend::Run(const RunSignature& signature,
                                                  std::span<const Tensor> values,
                                                  const RunControl& control) {
  RUNNEL_ASSIGN_OR_RETURN(const auto compiled, Compile(signature));
  std::vector<Tensor> results(signature.fetches.size());
  RUNNEL_RETURN_IF_ERROR(compiled->Run(values, results, control));
  return results;
}

StatusOr<std::shared_ptr<const Runnable>> SessionBackend::Compile(const RunSignature& signature) {
  const auto create = [&]() -> StatusOr<std::shared_ptr<const CompiledSignature>> {
    auto entry = std::make_shared<CompiledSignature>();
    entry->request = {.graph = graph_,
                      .arguments = {signature.feeds.begin(), signature.feeds.end()},
                      .results = {signature.fetches.begin(), signature.fetches.end()},
                      .targets = {signature.targets.begin(), signature.targets.end()}};
    entry->leading_targets = signature.leading_targets;
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody pruned,
                            ExtractRun(entry->request, entry->leading_targets));
    RUNNEL_ASSIGN_OR_RETURN(entry->compiled, CompileFunction(std::move(pruned)));
    return entry;
  };
  const auto matches = [&](const CompiledSignature& known) { return known.Matches(signature); };
  RUNNEL_ASSIGN_OR_RETURN(const auto entry, signatures_->GetOrCreate(matches, create));
  return entry->compiled;
}

}  // namespace runnel
