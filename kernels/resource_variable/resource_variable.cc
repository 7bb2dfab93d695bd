// Creating, reading and writing variables.

#include "runnel/core/runtime/variable_resource.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"
#include "runnel/kernels/support/handles.h"
#include "runnel/kernels/support/variable_update.h"

namespace runnel {
namespace {

RUNNEL_KERNEL("VarHandleOp", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return HandleKernel(
      ctx, [](const std::string& name) { return std::make_shared<VariableResource>(name); });
});

RUNNEL_KERNEL("DisableCopyOnRead", DoNothing);

// Of the type of the first output.
StatusOr<Tensor> ReadValue(const KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable, VariableResource::Of(ctx.input(0)));
  return variable->Read(ctx.call().expected_outputs[0].dtype);
}

StatusOr<Kernel> PrepareRead(PrepareContext& ctx) {
  ctx.ProvideOutputs();
  return [](KernelContext& run) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor value, ReadValue(run));
    const Shape& declared = run.call().expected_outputs[0].shape;
    if (value.shape().IsCompatibleWith(declared)) return run.SetOutput(0, value);
    return InvalidArgument("variable '", (*VariableResource::Of(run.input(0)))->name(),
                           "' is declared with shape ", declared, ", but holds shape ",
                           value.shape());
  };
}
RUNNEL_KERNEL("ReadVariableOp", PrepareRead);
RUNNEL_KERNEL("_UnsafeReadVariable", PrepareRead);

Status VariableShape(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable, VariableResource::Of(ctx.input(0)));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value,
                          variable->Read(ctx.input<ResourceHandle>(0)[0].type.dtype));
  return SetIndexOutput(ctx, 0, Integers(value.shape().dims().begin(), value.shape().dims().end()));
}
RUNNEL_KERNEL("VariableShape", VariableShape);

Status Assign(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(VariableResource * variable, VariableResource::Of(ctx.input(0)));
  return variable->Assign(ctx.input(1), ctx.call().host.buffers);
}
RUNNEL_KERNEL("AssignVariableOp", Assign);

// `update` gets a Combiner for the type of the last input.
PrepareFunction Combining(std::string_view loop,
                          Status (*update)(KernelContext&, const Combiner&)) {
  return [=](PrepareContext& ctx) -> StatusOr<Kernel> {
    RUNNEL_ASSIGN_OR_RETURN(const Combiner combine,
                            Combiner::For(loop, ctx.input_dtype(ctx.num_inputs() - 1)));
    return [=](KernelContext& run) { return update(run, combine); };
  };
}

Status CombineWhole(KernelContext& ctx, const Combiner& combine) {
  const Tensor& delta = ctx.input(1);
  return UpdateElementwise(ctx, 1, delta, /*cost=*/1, [&](auto values, int64_t begin, int64_t end) {
    combine(const_cast<void*>(ElementAt(*values[0], begin)), ElementAt(delta, begin), end - begin);
  });
}
RUNNEL_KERNEL("AssignAddVariableOp", Combining("AddV2", CombineWhole));
RUNNEL_KERNEL("AssignSubVariableOp", Combining("Sub", CombineWhole));

Status IsInitialized(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable, VariableResource::Of(ctx.input(0)));
  ctx.output<bool>(0)[0] = variable->is_initialized();
  return OkStatus();
}
RUNNEL_KERNEL("VarIsInitializedOp", IsInitialized);

Status Destroy(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(VariableResource * variable, VariableResource::Of(ctx.input(0)));
  if (variable->Destroy() || ctx.attrs().Get<bool>("ignore_lookup_error")) return OkStatus();
  return NotFound("variable '", variable->name(), "' has no value to destroy");
}
RUNNEL_KERNEL("DestroyResourceOp", Destroy);

Status Gather(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, ReadValue(ctx));
  const auto batch =
      static_cast<int>(std::min<int64_t>(ctx.attrs().Get<int64_t>("batch_dims"), kMaxRank));
  return GatherSlices(ctx, value, batch, batch);
}
RUNNEL_KERNEL("ResourceGather", Gather);

Status GatherNd(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, ReadValue(ctx));
  return GatherNdSlices(ctx, value);
}
RUNNEL_KERNEL("ResourceGatherNd", GatherNd);

Status CombineRows(KernelContext& ctx, const Combiner& combine) {
  const Tensor& updates = ctx.input(2);
  const bool is_scalar = updates.shape().rank() == 0;
  return UpdateRows(ctx, 1, ctx.input(1), updates, /*may_be_scalar=*/true,
                    [&](auto values, int64_t to, int64_t from, int64_t count) {
                      combine(const_cast<void*>(ElementAt(*values[0], to)),
                              ElementAt(updates, is_scalar ? 0 : from), count, is_scalar);
                    });
}
RUNNEL_KERNEL("ResourceScatterUpdate", Combining(kReplace, CombineRows));
RUNNEL_KERNEL("ResourceScatterAdd", Combining("AddV2", CombineRows));
RUNNEL_KERNEL("ResourceScatterSub", Combining("Sub", CombineRows));
RUNNEL_KERNEL("ResourceScatterMul", Combining("Mul", CombineRows));
RUNNEL_KERNEL("ResourceScatterMax", Combining("Maximum", CombineRows));
RUNNEL_KERNEL("ResourceScatterMin", Combining("Minimum", CombineRows));

Status CombineSlices(KernelContext& ctx, const Combiner& combine) {
  return UpdateVariables(ctx, 1, ctx.input(2).dtype(), [&](auto values) {
    return ScatterNdSlices(ctx, ctx.input(1), ctx.input(2), combine, *values[0]);
  });
}
RUNNEL_KERNEL("ResourceScatterNdUpdate", Combining(kReplace, CombineSlices));
RUNNEL_KERNEL("ResourceScatterNdAdd", Combining("AddV2", CombineSlices));
RUNNEL_KERNEL("ResourceScatterNdSub", Combining("Sub", CombineSlices));

}  // namespace
}  // namespace runnel
