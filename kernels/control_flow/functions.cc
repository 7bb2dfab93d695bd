// Branches and loops. Each of their functions is a plan of its own, made once for every call: where
// a value's shape changes, the steps that depend on it are dynamic.

#include <mutex>

#include "runnel/core/graph/function_shapes.h"
#include "runnel/core/runtime/executor.h"
#include "runnel/core/runtime/pipeline.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// A plan that is made when it is first needed. A branch that is never taken costs nothing, and may
// even be one that could not be planned for these shapes.
class LazyPlan {
 public:
  LazyPlan(FunctionPtr function, std::vector<ValueInfo> arguments, const KernelHost& host)
      : function_(std::move(function)), arguments_(std::move(arguments)), host_(host) {}

  StatusOr<const Executor*> Get() {
    const std::lock_guard lock(mutex_);
    if (!executor_) {
      RUNNEL_ASSIGN_OR_RETURN(const FunctionBody lowered, host_.pipeline.Lower(*function_));
      RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered, arguments_, host_));
      executor_.emplace(std::move(plan), host_);
    }
    return &*executor_;
  }

 private:
  const FunctionPtr function_;
  const std::vector<ValueInfo> arguments_;
  const KernelHost host_;
  std::mutex mutex_;
  std::optional<Executor> executor_;
};

std::vector<Tensor> TakeInputs(const KernelContext& ctx, int first) {
  std::vector<Tensor> values(ctx.num_inputs() - first);
  for (int i = first; i < ctx.num_inputs(); ++i) values[i - first] = ctx.TakeInput(i);
  return values;
}

Status SetOutputs(const KernelContext& ctx, const std::vector<Tensor>& values) {
  for (int i = 0; i < std::ssize(values); ++i) RUNNEL_RETURN_IF_ERROR(ctx.SetOutput(i, values[i]));
  return OkStatus();
}

// `choose` gives an index for the first input. One out of range means the last branch.
Kernel Branch(PrepareContext& ctx, const std::vector<FunctionPtr>& functions,
              int64_t (*choose)(const Tensor&)) {
  std::vector<ValueInfo> arguments;
  for (const ValueInfo* input : ctx.call().inputs.subspan(1)) arguments.push_back(*input);
  std::vector<std::shared_ptr<LazyPlan>> branches;
  branches.reserve(functions.size());
  for (const FunctionPtr& function : functions)
    branches.push_back(std::make_shared<LazyPlan>(function, arguments, ctx.call().host));
  ctx.ProvideOutputs();
  return [branches, choose](KernelContext& run) -> Status {
    const size_t index = std::min<size_t>(choose(run.input(0)), branches.size() - 1);
    RUNNEL_ASSIGN_OR_RETURN(const Executor* branch, branches[index]->Get());
    std::vector<Tensor> values = TakeInputs(run, 1);
    std::vector<Tensor> results(run.call().outputs.size());
    RUNNEL_RETURN_IF_ERROR(branch->Consume(values, results, run.call().control));
    return SetOutputs(run, results);
  };
}

StatusOr<Kernel> PrepareIf(PrepareContext& ctx) {
  return Branch(
      ctx,
      {ctx.attrs().Get<FunctionPtr>("then_branch"), ctx.attrs().Get<FunctionPtr>("else_branch")},
      [](const Tensor& condition) -> int64_t { return ConditionHolds(condition) ? 0 : 1; });
}
RUNNEL_KERNEL("If", PrepareIf);
RUNNEL_KERNEL("StatelessIf", PrepareIf);

StatusOr<Kernel> PrepareCase(PrepareContext& ctx) {
  return Branch(ctx, ctx.attrs().Get<std::vector<FunctionPtr>>("branches"),
                [](const Tensor& index) { return Indices(index)[0]; });
}
RUNNEL_KERNEL("Case", PrepareCase);
RUNNEL_KERNEL("StatelessCase", PrepareCase);

Status RunLoop(LazyPlan& condition, LazyPlan& body, KernelContext& ctx) {
  const RunControl& control = ctx.call().control;
  RUNNEL_ASSIGN_OR_RETURN(const Executor* test, condition.Get());
  const Executor* step = nullptr;
  std::vector<Tensor> values = TakeInputs(ctx, 0);
  while (true) {
    Tensor holds;
    RUNNEL_RETURN_IF_ERROR(test->Run(values, std::span(&holds, 1), control));
    RUNNEL_ASSIGN_OR_RETURN(const bool again, holds.scalar<bool>());
    if (!again) return SetOutputs(ctx, values);
    if (step == nullptr) {
      RUNNEL_ASSIGN_OR_RETURN(step, body.Get());
    }
    RUNNEL_RETURN_IF_ERROR(step->Consume(values, values, control));
  }
}

StatusOr<Kernel> PrepareWhile(PrepareContext& ctx) {
  // What the shape function says of the outputs holds in every iteration.
  const auto plan = [&](const char* attr) {
    const internal::PrepareCall& call = ctx.call();
    return std::make_shared<LazyPlan>(ctx.attrs().Get<FunctionPtr>(attr),
                                      std::vector(call.outputs.begin(), call.outputs.end()),
                                      call.host);
  };
  ctx.ProvideOutputs();
  return [condition = plan("cond"), body = plan("body")](KernelContext& run) {
    return RunLoop(*condition, *body, run);
  };
}
RUNNEL_KERNEL("While", PrepareWhile);
RUNNEL_KERNEL("StatelessWhile", PrepareWhile);

}  // namespace
}  // namespace runnel
