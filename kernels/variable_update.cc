#include "runnel/kernels/variable_update.h"

#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/runtime/variable_resource.h"

namespace runnel {

Status UpdateVariables(KernelContext& ctx, int count, DType dtype,
                       FunctionRef<Status(std::span<Tensor* const>)> update) {
  std::array<VariableResource*, VariableResource::kMaxUpdated> variables = {};
  for (int i = 0; i < count; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(variables.at(i), VariableResource::Of(ctx.input(i)));
  }
  return VariableResource::Update(std::span(variables).first(count), dtype, ctx.call().host.buffers,
                                  update);
}

Status UpdateElementwise(KernelContext& ctx, int count, const Tensor& like, int64_t cost,
                         FunctionRef<void(std::span<Tensor* const>, int64_t, int64_t)> update) {
  return UpdateVariables(ctx, count, like.dtype(), [&](std::span<Tensor* const> values) {
    for (int i = 0; i < count; ++i) {
      if (values[i]->shape() == like.shape()) continue;
      return InvalidArgument("variable '", (*VariableResource::Of(ctx.input(i)))->name(),
                             "' has shape ", values[i]->shape(), ", but its update has shape ",
                             like.shape());
    }
    ctx.ParallelFor(like.num_elements(), cost,
                    [&](int64_t begin, int64_t end) { update(values, begin, end); });
    return OkStatus();
  });
}

}  // namespace runnel
