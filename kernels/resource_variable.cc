// Creating, reading and writing variables.

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/runtime/resource_manager.h"
#include "runnel/core/runtime/variable_resource.h"
#include "runnel/kernels/gather.h"
#include "runnel/kernels/indices.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/typed_kernel.h"
#include "runnel/kernels/variable_update.h"

namespace runnel {
namespace {

// The name is looked up here, once. The handle then folds into the plan as a constant.
StatusOr<Kernel> PrepareHandle(PrepareContext& ctx) {
  const internal::PrepareCall& call = ctx.call();
  const auto& container = ctx.attrs().Get<std::string>("container");
  const auto& shared_name = ctx.attrs().Get<std::string>("shared_name");
  const std::string& name = shared_name.empty() ? call.node.name : shared_name;
  ResourceManager& resources = shared_name.empty() || container == kLocalContainer
                                   ? call.host.private_resources
                                   : call.host.shared_resources;
  const ResourceHandle handle = {
      .resource = resources.FindOrCreate(container, name,
                                         [&] { return std::make_shared<VariableResource>(name); }),
      .type = call.outputs[0].handle};
  return [handle](KernelContext& run) {
    run.output<ResourceHandle>(0)[0] = handle;
    return OkStatus();
  };
}
RUNNEL_KERNEL("VarHandleOp", PrepareHandle);

StatusOr<Kernel> PrepareRead(PrepareContext& ctx) {
  ctx.ProvideOutputs();
  return [dtype = ctx.output_dtype(0)](KernelContext& run) {
    RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable, VariableResource::Of(run.input(0)));
    RUNNEL_ASSIGN_OR_RETURN(const Tensor value, variable->Read(dtype));
    const Shape& declared = run.call().expected_outputs[0].shape;
    if (!value.shape().IsCompatibleWith(declared)) {
      return InvalidArgument("variable '", variable->name(), "' is declared with shape ", declared,
                             ", but holds shape ", value.shape());
    }
    return run.SetOutput(0, value);
  };
}
RUNNEL_KERNEL("ReadVariableOp", PrepareRead);
RUNNEL_KERNEL("_UnsafeReadVariable", PrepareRead);

Status Assign(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(VariableResource * variable, VariableResource::Of(ctx.input(0)));
  return variable->Assign(ctx.input(1), ctx.call().host.buffers);
}
RUNNEL_KERNEL("AssignVariableOp", Assign);

StatusOr<Kernel> PrepareCombine(std::string_view loop_name, PrepareContext& ctx) {
  const simd::LoopEntry* entry = simd::FindLoop(loop_name, ctx.input_dtype(1));
  if (entry == nullptr) return NoKernelFor(ctx.input_dtype(1));
  return [loop = entry->loop](KernelContext& run) {
    const Tensor& delta = run.input(1);
    return UpdateElementwise(
        run, 1, delta, /*cost=*/1, [&](auto values, int64_t begin, int64_t end) {
          const int64_t offset = begin * SizeOf(delta.dtype());
          char* const value = static_cast<char*>(MutableData(*values[0])) + offset;
          simd::Apply(loop, value, static_cast<const char*>(delta.data()) + offset, value,
                      end - begin);
        });
  };
}
RUNNEL_KERNEL("AssignAddVariableOp",
              [](PrepareContext& ctx) { return PrepareCombine("AddV2", ctx); });
RUNNEL_KERNEL("AssignSubVariableOp",
              [](PrepareContext& ctx) { return PrepareCombine("Sub", ctx); });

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

// The shape of the rows of `value` at the indices in input 1.
StatusOr<Shape> IndexedShape(const KernelContext& ctx, const Tensor& value) {
  const Shape& shape = value.shape();
  if (shape.rank() == 0) return InvalidArgument("a scalar variable has no rows to index");
  return ConcatShapes(ctx.input(1).shape(), SubShape(shape, 1, shape.rank()));
}

Status Gather(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable, VariableResource::Of(ctx.input(0)));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, variable->Read(ctx.call().expected_outputs[0].dtype));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedShape(ctx, value));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, shape));
  return GatherSlices(ctx, value, AxisSplit(value.shape(), 0));
}
RUNNEL_KERNEL("ResourceGather", Gather);

Status AddToRows(const KernelContext& ctx, simd::Loop add, Tensor& value) {
  const Tensor& updates = ctx.input(2);
  const bool is_scalar = updates.shape().rank() == 0;
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, IndexedShape(ctx, value));
  if (!is_scalar && updates.shape() != shape) {
    return InvalidArgument("input 'updates' must have shape ", shape, ", but has shape ",
                           updates.shape());
  }
  const AxisSplit split(value.shape(), 0);
  RUNNEL_ASSIGN_OR_RETURN(const Indices indices, ReadIndices(ctx.input(1), split.size, "indices"));
  const int64_t row_bytes = split.inner * SizeOf(value.dtype());
  for (int64_t i = 0; i < indices.size(); ++i) {
    char* const row = static_cast<char*>(MutableData(value)) + indices[i] * row_bytes;
    const char* update = static_cast<const char*>(updates.data()) + (is_scalar ? 0 : i * row_bytes);
    add({.inputs = {row, update},
         .repeats = {false, is_scalar},
         .output = row,
         .count = split.inner});
  }
  return OkStatus();
}

RUNNEL_KERNEL("ResourceScatterAdd", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const DType dtype = ctx.input_dtype(2);
  const simd::LoopEntry* entry = simd::FindLoop("AddV2", dtype);
  if (entry == nullptr) return NoKernelFor(dtype);
  return [add = entry->loop, dtype](KernelContext& run) {
    return UpdateVariables(run, 1, dtype,
                           [&](auto values) { return AddToRows(run, add, *values[0]); });
  };
});

}  // namespace
}  // namespace runnel
