#include "runnel/core/runtime/compiled_function.h"

#include <algorithm>

#include "runnel/core/base/cpu.h"
#include "runnel/core/runtime/executor.h"
#include "runnel/core/runtime/pipeline.h"

namespace runnel {
namespace {

constexpr size_t kPlansKept = 32;

}  // namespace

struct CompiledFunction::PlanForShapes {
  PlanForShapes(std::vector<ValueInfo> planned, Plan plan, const KernelHost& host)
      : arguments(std::move(planned)), executor(std::move(plan), host) {}

  std::vector<ValueInfo> arguments;
  Executor executor;
};

CompiledFunction::CompiledFunction(FunctionBody lowered, const KernelHost& host)
    : lowered_(std::move(lowered)), host_(host), plans_(kPlansKept) {}

CompiledFunction::~CompiledFunction() = default;

StatusOr<std::shared_ptr<const CompiledFunction::PlanForShapes>> CompiledFunction::PlanFor(
    FunctionRef<const Shape&(size_t)> shape_of) const {
  const auto matches = [&](const PlanForShapes& known) {
    for (size_t i = 0; i < known.arguments.size(); ++i) {
      if (known.arguments[i].shape != shape_of(i)) return false;
    }
    return true;
  };
  return plans_.GetOrCreate(matches, [&]() -> StatusOr<std::shared_ptr<const PlanForShapes>> {
    std::vector<ValueInfo> infos;
    infos.reserve(lowered_.arguments.size());
    for (const Endpoint argument : lowered_.arguments) {
      infos.push_back({.dtype = argument.info().dtype,
                       .shape = shape_of(infos.size()),
                       .handle = argument.info().handle});
    }
    RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered_, infos, host_));
    return std::make_shared<PlanForShapes>(std::move(infos), std::move(plan), host_);
  });
}

Status CompiledFunction::RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                                 std::span<const std::span<std::byte>> destinations,
                                 const RunControl& control) const {
  const FlushDenormals flush;
  RUNNEL_ASSIGN_OR_RETURN(const auto plan,
                          PlanFor([&](size_t i) -> const Shape& { return arguments[i].shape(); }));
  return plan->executor.Run(arguments, results, control, destinations);
}

Status CompiledFunction::WarmUp(std::span<const Shape> shapes) const {
  const FlushDenormals flush;
  RUNNEL_ASSIGN_OR_RETURN(const auto plan,
                          PlanFor([&](size_t i) -> const Shape& { return shapes[i]; }));
  return plan->executor.WarmUp();
}

StatusOr<std::shared_ptr<const Runnable>> LowerAndCompile(FunctionBody pruned,
                                                          const KernelHost& host) {
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody lowered, host.pipeline.Lower(std::move(pruned)));
  return std::make_shared<CompiledFunction>(std::move(lowered), host);
}

}  // namespace runnel
