#include "runnel/core/runtime/invoke.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

Status AllocateAndRun(const PreparedKernel& kernel, internal::KernelCall& call) {
  BufferPool& pool = call.host.buffers;
  for (size_t i = 0; i < call.outputs.size() && !kernel.provides_outputs; ++i) {
    const ValueInfo& expected = call.expected_outputs[i];
    if (call.outputs[i].has_value() || !expected.shape.is_fully_defined()) continue;
    RUNNEL_ASSIGN_OR_RETURN(call.outputs[i], AllocateTensor(expected.dtype, expected.shape, &pool));
  }
  std::shared_ptr<void> scratch;
  if (kernel.scratch_bytes > 0 && call.scratch == nullptr) {
    RUNNEL_ASSIGN_OR_RETURN(scratch, pool.Allocate(kernel.scratch_bytes));
    call.scratch = scratch.get();
  }

  KernelContext context(call);
  RUNNEL_RETURN_IF_ERROR(kernel.run(context));
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (!call.outputs[i].has_value()) return Internal("the kernel did not allocate output ", i);
  }
  return OkStatus();
}

}  // namespace

Status Invoke(const PreparedKernel& kernel, internal::KernelCall call) {
  StepObserver* const observer = call.control.observer();
  if (observer != nullptr) observer->StepBegins();
  const Status status = CatchExceptions([&] { return AllocateAndRun(kernel, call); });
  if (!status.ok()) return call.node.Blame(status);
  if (observer != nullptr) observer->StepRan(call, kernel.provider);
  return OkStatus();
}

}  // namespace runnel
