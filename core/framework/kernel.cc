#include "runnel/core/framework/kernel.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

template <typename T>
T& At(std::span<T> items, int index) {
  if (static_cast<size_t>(index) >= items.size()) {
    throw StatusError(
        Internal("the kernel asked for input or output ", index, " of ", items.size()));
  }
  return items[index];
}

Status CheckOutput(const internal::KernelCall& call, int index, DType dtype, const Shape& shape) {
  const ValueInfo& expected = At(call.expected_outputs, index);
  if (call.outputs[index].has_value()) return Internal("output ", index, " is already allocated");
  if (dtype == expected.dtype && shape.IsCompatibleWith(expected.shape)) return OkStatus();
  return InvalidArgument("output ", index, " must be ", expected.dtype, expected.shape, ", but is ",
                         dtype, shape);
}

}  // namespace

const Attrs& KernelContext::attrs() const { return call_.node.attrs; }
int KernelContext::num_inputs() const { return static_cast<int>(call_.input_slots.size()); }
const Tensor& KernelContext::input(int index) const {
  return call_.slots[At(call_.input_slots, index)];
}
Tensor KernelContext::TakeInput(int index) const {
  const int slot = At(call_.input_slots, index);
  const bool is_last_use = std::ranges::count(call_.expiring_slots, slot) > 0 &&
                           std::ranges::count(call_.input_slots, slot) == 1;
  if (is_last_use) return std::move(const_cast<Tensor&>(call_.slots[slot]));
  return call_.slots[slot];
}

const Tensor& KernelContext::output(int index) const { return At(call_.outputs, index); }
void* KernelContext::scratch() const { return call_.scratch; }
Status KernelContext::CheckInterrupted() const { return call_.control.Check(); }

Status KernelContext::AllocateOutput(int index, const Shape& shape) const {
  const DType dtype = At(call_.expected_outputs, index).dtype;
  // The shape function may have known the shape after all.
  if (output(index).has_value() && output(index).shape() == shape) return OkStatus();
  RUNNEL_RETURN_IF_ERROR(CheckOutput(call_, index, dtype, shape));
  RUNNEL_ASSIGN_OR_RETURN(call_.outputs[index], AllocateTensor(dtype, shape, &call_.host.buffers));
  return OkStatus();
}

Status KernelContext::SetOutput(int index, const Tensor& value) const {
  RUNNEL_RETURN_IF_ERROR(CheckOutput(call_, index, value.dtype(), value.shape()));
  RUNNEL_ASSIGN_OR_RETURN(call_.outputs[index], Retain(value, &call_.host.buffers));
  return OkStatus();
}

void KernelContext::ParallelFor(int64_t count, int64_t cost,
                                FunctionRef<void(int64_t, int64_t)> body) const {
  call_.host.threads.ParallelFor(count, cost, body);
}

void KernelContext::RunTasks(int count, FunctionRef<void(int)> task) const {
  call_.host.threads.Run(count, task);
}

const Attrs& PrepareContext::attrs() const { return call_.node.attrs; }
int PrepareContext::num_inputs() const { return static_cast<int>(call_.inputs.size()); }
DType PrepareContext::input_dtype(int index) const { return At(call_.inputs, index)->dtype; }
const Shape& PrepareContext::input_shape(int index) const { return At(call_.inputs, index)->shape; }
DType PrepareContext::output_dtype(int index) const { return At(call_.outputs, index).dtype; }
const Shape& PrepareContext::output_shape(int index) const {
  return At(call_.outputs, index).shape;
}
void PrepareContext::RequestScratch(int64_t bytes) { call_.prepared.scratch_bytes = bytes; }
void PrepareContext::ProvideOutputs() { call_.prepared.provides_outputs = true; }

const Tensor* PrepareContext::constant(int index) const {
  const Tensor& value = At(call_.inputs, index)->constant;
  return value.has_value() ? &value : nullptr;
}

int PrepareContext::TasksFor(int64_t count, int64_t cost) const {
  return call_.host.threads.TasksFor(count, cost);
}

KernelRegistration::KernelRegistration(std::string_view op, PrepareFunction prepare) {
  RegisterKernel(op, KernelSource::kPortable, kPortableProvider, std::move(prepare));
}

KernelRegistration::KernelRegistration(std::string_view op, Status (*run)(KernelContext&))
    : KernelRegistration(op, [run](PrepareContext&) -> StatusOr<Kernel> { return run; }) {}

}  // namespace runnel
