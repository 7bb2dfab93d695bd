#include "runnel/kernels/support/variable_update.h"

#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/runtime/variable_resource.h"
#include "runnel/kernels/support/indices.h"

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

Status UpdateRows(KernelContext& ctx, int count, const Tensor& indices, const Tensor& updates,
                  bool may_be_scalar,
                  FunctionRef<void(std::span<Tensor* const>, int64_t, int64_t, int64_t)> update) {
  return UpdateVariables(
      ctx, count, updates.dtype(), [&](std::span<Tensor* const> values) -> Status {
        const Shape& shape = values[0]->shape();
        if (shape.rank() == 0) return InvalidArgument("a scalar variable has no rows to index");
        for (const Tensor* value : values) {
          if (value->shape() != shape)
            return InvalidArgument("the variables have the shapes ", shape, " and ",
                                   value->shape());
        }
        const Shape row = SubShape(shape, 1, shape.rank());
        const Shape expected = ConcatShapes(indices.shape(), row);
        if (updates.shape() != expected && !(may_be_scalar && updates.shape().rank() == 0)) {
          return InvalidArgument("the updates must have shape ", expected, ", but have shape ",
                                 updates.shape());
        }
        RUNNEL_ASSIGN_OR_RETURN(const Indices rows, ReadIndices(indices, shape.dim(0), "indices"));
        const int64_t size = row.num_elements();
        for (int64_t i = 0; i < rows.size(); ++i) update(values, rows[i] * size, i * size, size);
        return OkStatus();
      });
}

}  // namespace runnel
