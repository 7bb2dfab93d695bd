#include "runnel/core/runtime/compiled_function.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "runnel/core/base/cpu.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/graph/deciding_arguments.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/runtime/executor.h"
#include "runnel/core/runtime/layered_function.h"
#include "runnel/core/runtime/pipeline.h"
#include "runnel/core/runtime/plan_key.h"
#include "runnel/core/runtime/shape_cache.h"

namespace runnel {

namespace {

// Tells which keys dominate. It counts runs, not time, so that a program always runs the same
// plans. Thread-safe.
class Tally {
 public:
  // Counts a run. A key dominates after 32 in a row, or later with 1 in 32 of the runs or more.
  bool Dominates(uint64_t hash) {
    constexpr int kDominant = 32;
    constexpr int kHalfLife = 512;
    const std::lock_guard lock(mutex_);
    if (++runs_ == kHalfLife) {
      runs_ = 0;
      for (auto& [other, count] : counts_) count /= 2;
      absl::erase_if(counts_, [](const auto& entry) { return entry.second == 0; });
    }
    return ++counts_[hash] == kDominant && counts_.erase(hash) > 0;
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, int> counts_;
  int runs_ = 0;
};

// It has an executor or a layered plan.
struct PlanForKey : ShapeCache::Entry {
  std::vector<ValueInfo> arguments;
  std::unique_ptr<const Executor> executor;
  std::unique_ptr<const LayeredPlan> layered;
};

const PlanForKey& AsPlan(const ShapeCache::Entry& entry) {
  return static_cast<const PlanForKey&>(entry);
}

// Axes of size 1 vanish in fusion, so a plan with no others says little about other shapes.
bool HasLongAxisThatVaries(const FunctionBody& function, std::span<const ValueInfo> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape& declared = function.arguments[i].info().shape;
    for (int axis = 0; axis < arguments[i].shape.rank(); ++axis) {
      if (declared.dim(axis) == kUnknownDim && arguments[i].shape.dim(axis) > 1) return true;
    }
  }
  return false;
}

bool ConditionReads(const Node& loop, size_t variable) {
  const FunctionBody& condition = *loop.def->attrs.Get<FunctionPtr>("cond");
  return std::ranges::any_of(LiveNodes(condition), [&](const Node* node) {
    return std::ranges::count(node->inputs, condition.arguments[variable]) > 0;
  });
}

// As a loop does to save values for its gradient. Their shapes are static only if it is unrolled.
bool IsLoopThatGrowsAList(const Node* node) {
  return node->Is(OpRole::kLoop) && std::ranges::any_of(node->inputs, [](Endpoint input) {
           return input.node->Is(OpRole::kEmptyList);
         });
}

// Whether a loop's count comes from what changes with the key, such as the length of a sequence.
// Shapes that the function declares must have been folded.
bool HasLoopThatVaries(const FunctionBody& function, std::span<const int> deciding) {
  std::vector<bool> varies(function.graph->nodes().size());
  const auto is_varying = [&](Endpoint value) -> bool {
    return varies[value.node->id] && !value.info().constant.has_value();
  };
  for (const int i : deciding) varies[function.arguments[i].node->id] = true;
  for (const Node* node : LiveNodes(function)) {
    for (size_t i = 0; node->Is(OpRole::kLoop) && i < node->inputs.size(); ++i) {
      if (is_varying(node->inputs[i]) && ConditionReads(*node, i)) return true;
    }
    varies[node->id] = node->op().Has(OpTrait::kInferred) ||
                       (std::ranges::any_of(node->inputs, is_varying) &&
                        std::ranges::all_of(node->inputs, [&](Endpoint input) {
                          return is_varying(input) || input.info().constant.has_value();
                        }));
  }
  return false;
}

}  // namespace

class CompiledFunction::Plans {
 public:
  using Pointer = ShapeCache::Pointer;

  Plans(FunctionBody lowered, const KernelHost& host) : lowered_(std::move(lowered)), host_(host) {
    if (!host.optimize) return;
    deciding_ = FindDecidingArguments(lowered_);
    has_loops_ = std::ranges::any_of(lowered_.graph->nodes(),
                                     [](const Node* node) { return node->Is(OpRole::kLoop); });
    if (!has_loops_ || std::ranges::any_of(lowered_.graph->nodes(), IsLoopThatGrowsAList)) return;
    // Unrolling changes the order of some sums. So it may depend on the function, but never on
    // which shapes came before.
    const StatusOr<FunctionBody> folded = host.pipeline.OptimizeForAnyShape(lowered_, host);
    host_.unrolls_loops = !folded.ok() || !HasLoopThatVaries(*folded, deciding_);
  }

  StatusOr<Pointer> Choose(std::span<const Tensor> arguments, const RunControl& control) {
    const PlanKey key(arguments, deciding_);
    if (has_one_key()) return OnlyPlan(key);
    if (Pointer full = full_.Find(key.hash(), [&](const ShapeCache::Entry& entry) {
          return key.Matches(AsPlan(entry).arguments);
        }))
      return full;
    // A profile should name every layer, and show the best that can be done.
    if (control.observer() != nullptr) return FullPlan(key);
    const LayeredFunction* const layers = Layers();
    if (layers == nullptr || tally_.Dominates(key.hash())) return FullPlan(key);
    StatusOr<Pointer> layered = LayeredPlanFor(key, *layers);
    // The full plan's error names the right node.
    return layered.ok() ? std::move(layered) : FullPlan(key);
  }

  StatusOr<Pointer> FullPlan(const PlanKey& key) {
    if (has_one_key()) return OnlyPlan(key);
    return GetOrCreate(full_, key, [&](const std::shared_ptr<PlanForKey>& made) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered_, made->arguments, host_));
      made->executor = std::make_unique<const Executor>(std::move(plan), host_);
      made->bytes = made->executor->bytes();
      // The weights of the first plan are the model's.
      if (has_full_plan_.exchange(true)) made->bytes += made->executor->plan().own_weight_bytes;
      if (host_.optimize && !has_loops_ && HasLongAxisThatVaries(lowered_, made->arguments)) {
        const std::lock_guard lock(mutex_);
        if (!has_exemplar_) exemplar_ = made;
        has_exemplar_ = true;
      }
      return OkStatus();
    });
  }

 private:
  bool has_one_key() const { return has_fixed_shapes_ && deciding_.empty(); }

  // The function, which is several times as large as its plan, is then of no further use.
  StatusOr<Pointer> OnlyPlan(const PlanKey& key) {
    if (!has_full_plan_) {
      const std::lock_guard lock(mutex_);
      if (!has_full_plan_) {
        auto made = std::make_shared<PlanForKey>();
        RUNNEL_ASSIGN_OR_RETURN(made->arguments, key.Describe(lowered_));
        RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered_, made->arguments, host_));
        made->executor = std::make_unique<const Executor>(std::move(plan), host_);
        only_plan_ = std::move(made);
        lowered_ = {};
        has_full_plan_ = true;
      }
    }
    if (!key.Matches(AsPlan(*only_plan_).arguments))
      return InvalidArgument("the arguments do not have the shapes that the function declares");
    return only_plan_;
  }

  StatusOr<Pointer> GetOrCreate(ShapeCache& cache, const PlanKey& key,
                                FunctionRef<Status(const std::shared_ptr<PlanForKey>&)> fill) {
    return cache.GetOrCreate(
        key.hash(),
        [&](const ShapeCache::Entry& entry) { return key.Matches(AsPlan(entry).arguments); },
        [&]() -> StatusOr<Pointer> {
          auto made = std::make_shared<PlanForKey>();
          RUNNEL_ASSIGN_OR_RETURN(made->arguments, key.Describe(lowered_));
          RUNNEL_RETURN_IF_ERROR(fill(made));
          return made;
        });
  }

  StatusOr<Pointer> LayeredPlanFor(const PlanKey& key, const LayeredFunction& layers) {
    return GetOrCreate(layered_, key, [&](const std::shared_ptr<PlanForKey>& made) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(made->layered, layers.PlanFor(made->arguments));
      made->bytes = made->layered->bytes();
      return OkStatus();
    });
  }

  // They are looked for once, at the first miss after there is an exemplar. Null if there are none.
  const LayeredFunction* Layers() {
    if (!has_exemplar_) return nullptr;
    std::call_once(layers_sought_, [&] {
      layers_ =
          LayeredFunction::Find(lowered_, exemplar_->arguments, exemplar_->executor->plan(), host_);
      exemplar_ = nullptr;
    });
    return layers_.get();
  }

  FunctionBody lowered_;
  const bool has_fixed_shapes_ = std::ranges::all_of(
      lowered_.arguments, [](Endpoint each) { return each.info().shape.is_fully_defined(); });
  KernelHost host_;
  std::vector<int> deciding_;
  bool has_loops_ = false;

  // The full plan that layered ones are compared with. It is set once, before `has_exemplar_`.
  std::shared_ptr<const PlanForKey> exemplar_;
  std::atomic<bool> has_exemplar_ = false;
  std::mutex mutex_;
  std::once_flag layers_sought_;
  std::unique_ptr<const LayeredFunction> layers_;

  std::atomic<bool> has_full_plan_ = false;
  Pointer only_plan_;
  Tally tally_;
  ShapeCache full_;
  ShapeCache layered_;
};

CompiledFunction::CompiledFunction(FunctionBody lowered, const KernelHost& host)
    : plans_(std::make_unique<Plans>(std::move(lowered), host)) {}

CompiledFunction::~CompiledFunction() = default;

Status CompiledFunction::RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                                 std::span<const std::span<std::byte>> destinations,
                                 const RunControl& control) const {
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  const FlushDenormals flush;
  RUNNEL_ASSIGN_OR_RETURN(const Plans::Pointer chosen, plans_->Choose(arguments, control));
  const PlanForKey& plan = AsPlan(*chosen);
  return plan.executor ? plan.executor->Run(arguments, results, control, destinations)
                       : plan.layered->Run(arguments, results, control);
}

Status CompiledFunction::WarmUp(std::span<const Shape> shapes) const {
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  const FlushDenormals flush;
  RUNNEL_ASSIGN_OR_RETURN(const Plans::Pointer plan, plans_->FullPlan(PlanKey(shapes)));
  return AsPlan(*plan).executor->WarmUp();
}

StatusOr<std::shared_ptr<const Runnable>> LowerAndCompile(FunctionBody pruned,
                                                          const KernelHost& host) {
  const ForkGuard fork_guard;
  RUNNEL_RETURN_IF_ERROR(fork_guard.status());
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody lowered, host.pipeline.Lower(std::move(pruned)));
  return std::make_shared<CompiledFunction>(std::move(lowered), host);
}

}  // namespace runnel
