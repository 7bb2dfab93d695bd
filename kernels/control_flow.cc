// Control flow. A loop's functions are plans of their own, made once for every iteration: where a
// value's shape changes, the steps that depend on it are dynamic.

#include "runnel/core/compiler/lower.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/runtime/executor.h"

namespace runnel {
namespace {

Status DoNothing(KernelContext& /*ctx*/) { return OkStatus(); }
RUNNEL_KERNEL("NoOp", DoNothing);

using Function = std::shared_ptr<const FunctionBody>;

StatusOr<std::shared_ptr<const Executor>> Compile(const FunctionBody& function,
                                                  std::span<const ValueInfo> arguments,
                                                  const KernelHost& host) {
  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody lowered, Lower(function));
  RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered, arguments, host));
  return std::make_shared<const Executor>(std::move(plan), host);
}

Status RunLoop(const Executor& condition, const Executor& body, KernelContext& ctx) {
  const RunControl& control = ctx.call().control;
  std::vector<Tensor> values(ctx.num_inputs());
  std::vector<Tensor> next(ctx.num_inputs());
  for (int i = 0; i < ctx.num_inputs(); ++i) values[i] = ctx.input(i);
  while (true) {
    Tensor holds;
    RUNNEL_RETURN_IF_ERROR(condition.Run(values, std::span(&holds, 1), control));
    RUNNEL_ASSIGN_OR_RETURN(const bool again, holds.scalar<bool>());
    if (!again) break;
    RUNNEL_RETURN_IF_ERROR(body.Run(values, next, control));
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::move(next[i]);
  }
  for (int i = 0; i < ctx.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(ctx.SetOutput(i, values[i]));
  return OkStatus();
}

StatusOr<Kernel> PrepareWhile(PrepareContext& ctx) {
  const internal::PrepareCall& call = ctx.call();
  const FunctionBody& body_function = *ctx.attrs().Get<Function>("body");
  // The outputs' types hold in every iteration, and so does a constant that the body hands on.
  std::vector<ValueInfo> values(call.outputs.begin(), call.outputs.end());
  for (size_t i = 0; i < values.size(); ++i) {
    if (body_function.results[i] == body_function.arguments[i]) values[i] = *call.inputs[i];
  }
  RUNNEL_ASSIGN_OR_RETURN(const auto condition,
                          Compile(*ctx.attrs().Get<Function>("cond"), values, call.host));
  RUNNEL_ASSIGN_OR_RETURN(const auto body, Compile(body_function, values, call.host));
  ctx.ProvideOutputs();
  return [condition, body](KernelContext& run) { return RunLoop(*condition, *body, run); };
}
RUNNEL_KERNEL("While", PrepareWhile);

}  // namespace
}  // namespace runnel
