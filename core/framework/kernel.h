// Implements an op. A kernel has two phases. Prepare runs once for given input shapes: it picks an
// algorithm and returns the function that runs. That function only computes. Threads may run it at
// the same time, so it must keep no state; what it needs to write comes from its context.
//
//   Status Scale(KernelContext& ctx) { ... }                    // Nothing to prepare.
//   StatusOr<Kernel> PrepareScale(PrepareContext& ctx) { ... }  // Or this.
//   RUNNEL_KERNEL("Scale", Scale);

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/base/status.h"
#include "runnel/core/framework/attrs.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

namespace internal {
struct KernelCall;
struct PrepareCall;
}  // namespace internal

// The shape function has accepted the inputs, and each output whose shape it gave is allocated.
// Asking for an input or output that does not exist, or as the wrong type, fails the node.
class KernelContext {
 public:
  explicit KernelContext(const internal::KernelCall& call) : call_(call) {}

  const Attrs& attrs() const;
  int num_inputs() const;

  // Valid until the kernel returns.
  const Tensor& input(int index) const;
  template <Element T>
  std::span<const T> input(int index) const {
    return *input(index).values<T>();
  }

  // The input, taken from the run if nothing else will read it, so that it may have one owner.
  // After this, input(index) must not be used.
  Tensor TakeInput(int index) const;

  const Tensor& output(int index) const;
  void* output_data(int index) const { return const_cast<void*>(output(index).data()); }
  // Uninitialized until the kernel writes it.
  template <Element T>
  std::span<T> output(int index) const {
    const std::span<const T> values = *output(index).values<T>();
    return {const_cast<T*>(values.data()), values.size()};
  }

  // For an output whose shape depends on values, or after PrepareContext::ProvideOutputs.
  Status AllocateOutput(int index, const Shape& shape) const;
  Status SetOutput(int index, const Tensor& value) const;

  // The bytes that the prepare phase asked for, aligned to 64.
  void* scratch() const;

  // Calls `body` on ranges that cover [0, count), in parallel if that pays. An item costs about as
  // much as `cost` float additions.
  void ParallelFor(int64_t count, int64_t cost,
                   FunctionRef<void(int64_t begin, int64_t end)> body) const;
  // Calls `task` for each index in [0, count), in parallel and in no set order.
  void RunTasks(int count, FunctionRef<void(int index)> task) const;

  // An error once the run is cancelled or past its deadline. For kernels that run long.
  Status CheckInterrupted() const;

  // For Runnel's own kernels.
  const internal::KernelCall& call() const { return call_; }

 private:
  const internal::KernelCall& call_;
};

using Kernel = std::function<Status(KernelContext&)>;

class PrepareContext {
 public:
  explicit PrepareContext(internal::PrepareCall& call) : call_(call) {}

  const Attrs& attrs() const;
  int num_inputs() const;
  DType input_dtype(int index) const;
  // Fully defined.
  const Shape& input_shape(int index) const;
  // The input's value if every run will have the same, or else null. Never null for one that the
  // shape function asked for.
  const Tensor* constant(int index) const;

  DType output_dtype(int index) const;
  const Shape& output_shape(int index) const;

  // Into how many tasks to split `count` items of that cost: at least 1, at most the thread limit.
  int TasksFor(int64_t count, int64_t cost) const;

  void RequestScratch(int64_t bytes);

  // Says that the kernel allocates or sets every output itself.
  void ProvideOutputs();

  // For Runnel's own kernels.
  internal::PrepareCall& call() const { return call_; }

 private:
  internal::PrepareCall& call_;
};

// UNIMPLEMENTED declines the node, which then goes to the op's next kernel.
using PrepareFunction = std::function<StatusOr<Kernel>(PrepareContext&)>;

struct KernelRegistration {
  KernelRegistration(std::string_view op, PrepareFunction prepare);
  KernelRegistration(std::string_view op, Status (*run)(KernelContext&));
};

}  // namespace runnel

// The library that holds the kernel must have alwayslink = True.
#define RUNNEL_KERNEL(op, ...)                                                       \
  [[maybe_unused]] static const ::runnel::KernelRegistration RUNNEL_INTERNAL_UNIQUE( \
      runnel_kernel_)(op, __VA_ARGS__)
