#include "runnel/core/framework/kernel_registry.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

struct Candidate {
  KernelSource source;
  std::string provider;
  PrepareFunction prepare;

  bool is_portable() const { return source == KernelSource::kPortable; }
};

class KernelTable {
 public:
  void Add(std::string_view op, Candidate candidate) {
    const std::lock_guard lock(mutex_);
    std::list<Candidate>& candidates = by_op_[std::string(op)];
    const auto place =
        std::ranges::upper_bound(candidates, candidate.source, {}, &Candidate::source);
    candidates.insert(place, std::move(candidate));
  }

  // In order of preference. A list moves nothing as it grows, so these stay valid.
  std::vector<const Candidate*> Find(const std::string& op) {
    const std::lock_guard lock(mutex_);
    std::vector<const Candidate*> found;
    for (const Candidate& candidate : by_op_[op]) found.push_back(&candidate);
    return found;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::list<Candidate>> by_op_;
};

std::atomic<bool> any_user_kernel = false;

KernelTable& GlobalTable() {
  static auto* const kTable = new KernelTable;
  return *kTable;
}

// The op's kernels that the host allows, in the order in which they are asked. Once a provider is
// chosen, users' other plugins come last, for the ops that nothing else can run.
std::vector<const Candidate*> CandidatesFor(const OpDef& op, const KernelHost& host) {
  std::vector<const Candidate*> candidates = GlobalTable().Find(op.name);
  if (!host.use_plugins) {
    std::erase_if(candidates, [](const Candidate* each) { return !each->is_portable(); });
  } else if (host.kernels != kAutoKernels) {
    std::erase_if(candidates, [&](const Candidate* each) {
      return each->source == KernelSource::kBundledPlugin && each->provider != host.kernels;
    });
    std::ranges::stable_sort(candidates, {}, [&](const Candidate* each) {
      return each->provider == host.kernels ? 0 : each->is_portable() ? 1 : 2;
    });
  }
  return candidates;
}

StatusOr<PreparedKernel> Prepare(const Candidate& candidate, internal::PrepareCall call) {
  // A kernel that hands its work to a plugin changes this.
  call.prepared.provider = candidate.provider;
  PrepareContext context(call);
  RUNNEL_ASSIGN_OR_RETURN(call.prepared.run,
                          CatchExceptions([&] { return candidate.prepare(context); }));
  return std::move(call.prepared);
}

// The output stays borrowed if the input is. Plans keep an input alive as long as its views.
Status RunView(KernelContext& ctx) {
  ctx.call().outputs[0] = Reshaped(ctx.input(0), ctx.call().expected_outputs[0].shape);
  return OkStatus();
}

Status RunInferred(KernelContext& ctx) {
  for (size_t i = 0; i < ctx.call().outputs.size(); ++i) {
    ctx.call().outputs[i] = ctx.call().expected_outputs[i].constant;
  }
  return OkStatus();
}

bool NeedsNoKernel(const OpDef& op) { return op.Has(OpTrait::kView) || op.Has(OpTrait::kInferred); }

}  // namespace

void RegisterKernel(std::string_view op, KernelSource source, std::string_view provider,
                    PrepareFunction prepare) {
  if (source == KernelSource::kUserPlugin) any_user_kernel = true;
  GlobalTable().Add(op, {source, std::string(provider), std::move(prepare)});
}

bool HasPortableKernel(const OpDef& op) {
  return NeedsNoKernel(op) ||
         std::ranges::any_of(GlobalTable().Find(op.name), &Candidate::is_portable);
}

bool HasUserKernels() { return any_user_kernel; }

bool IsKeptForPlugin(const NodeDef& node) {
  return any_user_kernel && node.attrs.Find(kPluginKernelAttr) != nullptr;
}

StatusOr<PreparedKernel> PrepareKernel(const NodeDef& node,
                                       std::span<const ValueInfo* const> inputs,
                                       std::span<const ValueInfo> outputs, const KernelHost& host) {
  if (NeedsNoKernel(*node.op)) {
    return PreparedKernel{.run = node.op->Has(OpTrait::kView) ? RunView : RunInferred,
                          .provider = kPortableProvider,
                          .provides_outputs = true};
  }
  Status failure =
      Unimplemented("the op has no kernel", host.use_plugins ? "" : " outside plugins");
  for (const Candidate* candidate : CandidatesFor(*node.op, host)) {
    StatusOr<PreparedKernel> kernel = Prepare(*candidate, {node, inputs, outputs, host});
    if (kernel.ok()) return kernel;
    failure = kernel.status();
    if (failure.code() != StatusCode::kUnimplemented) break;
  }
  return node.Blame(failure);
}

std::string_view UserPluginFor(const NodeDef& node, std::span<const ValueInfo* const> inputs,
                               std::span<const ValueInfo> outputs, const KernelHost& host) {
  for (const Candidate* candidate : CandidatesFor(*node.op, host)) {
    if (candidate->source != KernelSource::kUserPlugin) break;
    if (Prepare(*candidate, {node, inputs, outputs, host}).status().code() !=
        StatusCode::kUnimplemented)
      return candidate->provider;
  }
  return {};
}

}  // namespace runnel
