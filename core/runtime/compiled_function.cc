#include "runnel/core/runtime/compiled_function.h"

#include <algorithm>

#include "runnel/core/base/cpu.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/executor.h"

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

Status CompiledFunction::Run(std::span<const Tensor> arguments, std::span<Tensor> results,
                             const RunControl& control) const {
  const FlushDenormals flush;
  const auto matches = [&](const PlanForShapes& known) {
    return std::ranges::equal(known.arguments, arguments, {}, &ValueInfo::shape, &Tensor::shape);
  };
  const auto create = [&]() -> StatusOr<std::shared_ptr<const PlanForShapes>> {
    std::vector<ValueInfo> infos;
    for (const Tensor& value : arguments)
      infos.push_back({.dtype = value.dtype(), .shape = value.shape()});
    RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered_, infos, host_));
    return std::make_shared<PlanForShapes>(std::move(infos), std::move(plan), host_);
  };
  RUNNEL_ASSIGN_OR_RETURN(const auto plan, plans_.GetOrCreate(matches, create));
  RUNNEL_RETURN_IF_ERROR(plan->executor.Run(arguments, results, control));
  return RetainAll(results);  // One may view the memory that the caller lent.
}

}  // namespace runnel
